// mine_episodes, mine_episode_rules, count_episodes, count_episode_rules and episode_occurrences.
#include <algorithm>

#include "core/exec/sort.h"
#include "engine/jobs/episode_jobs.h"
#include "pg/functions/episodes/log_arguments.h"
#include "pg/functions/itemsets/given_sets.h"
#include "pg/functions/mining/item_remarks.h"

namespace pgp::pg {
namespace {

using episodes::Row;

constexpr Argument kEpisodesExpr = table_argument("episodes_expr");
constexpr Argument kEpisode{"episode", TEXTARRAYOID, kRequired};

// mining_request(), with a NOTICE of each named event that the log lacks. A shard sends none.
episodes::MiningRequest noticed_request(SqlCall& call, const LogInput& log,
                                        const LogArguments& arguments, const Thresholds& thresholds,
                                        const Selection& selection) {
  for (const std::string_view name : {kStartsWith, kEndsWith}) {
    const std::optional<std::string> text = call.arguments().text(name);
    if (text) find_named(call, Family::kEpisodes, log.events, {&*text, 1}, name);
  }
  return mining_request(call, log, arguments, thresholds, selection);
}

// Writes the rows of episode_occurrences, for an episode of `size` events.
void add_occurrences(SqlCall& call, const LogInput& log, engine::FindOccurrences::Result found,
                     size_t size) {
  const std::span<const Row> rows = found.rows;
  SequenceNames names(call, log, std::move(found.sequences));
  TextArray array;
  call.results().write_each(names.order(), names.order().size(), [&](Row index) {
    const std::span<const Row> own = rows.subspan(index * size, size);
    const auto [first, last] = std::ranges::minmax_element(own);
    Datum first_time = 0;
    Datum last_time = 0;
    array.begin();
    for (auto row = own.begin(); row != own.end(); ++row) {
      call.check();
      const std::string time = log.scale.text_of(found.times[row - rows.begin()]);
      array.add(time);
      if (row == first) first_time = text_datum(time);
      if (row == last) last_time = text_datum(time);
    }
    call.results().add(names.of_row(index), first_time, last_time, array.finish());
  });
}

// Makes one episode of each rule.
GivenPatterns read_episode_rules(SqlCall& call, const TableExpr& rules, const Dictionary& events) {
  GivenPatterns given =
      read_rule_sides(call, rules, events, [&](const Datum* values, const bool*, uint64_t row) {
        const ArrayView antecedent(values[0]);
        if (antecedent.has_nulls()) throw null_in_rule(rules, row);
        if (antecedent.size() > 0) return true;
        throw bad_rule(rules, row, "has an empty antecedent",
                       "To count an event by itself, use count_episodes.");
      });
  for (size_t rule = 0; rule < given.size() / 2; ++rule) {
    call.check();
    given.ends[rule] = given.ends[2 * rule + 1];
  }
  given.ends.resize(given.size() / 2);
  return given;
}

// A lag is in seconds, unless the times are numbers.
double lag_of(uint64_t steps, const TimeScale& scale) {
  const auto lag = static_cast<double>(steps);
  const int64_t units_per_step = scale.step / kMillion;
  return scale.step == 1 ? lag / kMillion : lag * static_cast<double>(units_per_step);
}

}  // namespace

PGP_FUNCTION(mine_episodes, kMineEpisodes) {
  const LogArguments source(arguments);
  const Thresholds thresholds = thresholds_argument(arguments);
  const Selection selection = selection_argument(arguments);
  const LogInput log = load_log(call, source);
  const auto request = noticed_request(call, log, source, thresholds, selection);
  const PatternList found = call.compute(engine::MineEpisodes{log.input.id, request});
  const uint64_t population = log.population(request.counting.frequency);
  PatternRows(call, Family::kEpisodes, log.events.values(), population).add_all(found);
}

const Declaration kMineEpisodeRules{
    "mine_episode_rules",
    {kTableExpr, kMinSupport, kMinConfidence, kMinCount, kMaxSpan, kMinGap, kMaxGap, kContiguous,
     kFrequency, kRepeats, kMaxSize, kStartsWith, kEndsWith, kParams},
    "antecedent text[], consequent text, count bigint, support float8, confidence float8"};
PGP_FUNCTION(mine_episode_rules, kMineEpisodeRules) {
  const LogArguments source(arguments);
  const Thresholds thresholds = thresholds_argument(arguments);
  const double min_confidence = arguments[kMinConfidence].value();
  Selection selection;
  selection.max_size = rule_size_argument(arguments);
  const LogInput log = load_log(call, source);
  const auto request = noticed_request(call, log, source, thresholds, selection);
  const episodes::Rules found =
      call.compute(engine::MineEpisodeRules{log.input.id, request, min_confidence});

  Texts texts(log.events.values());
  TextArray array;
  call.results().expect(found.rules.size());
  for (const episodes::Rules::Rule& rule : found.rules) {
    const Pattern episode = found.episodes[rule.episode];
    call.results().add(
        array.of(texts, episode.codes.first(episode.codes.size() - 1)),
        texts.datum(episode.codes.back()), Int64GetDatum(episode.count),
        float8_or_null(ratio(episode.count, log.population(request.counting.frequency))),
        Float8GetDatum(rule.confidence));
  }
}

const Declaration kCountEpisodes{"count_episodes",
                                 {kTableExpr, kEpisodesExpr, kMaxSpan, kMinGap, kMaxGap,
                                  kContiguous, kFrequency, kOrdered, kParams},
                                 kEpisodeColumns,
                                 [](const PlannedCall& call) { return call.rows(kEpisodesExpr); }};
PGP_FUNCTION(count_episodes, kCountEpisodes) {
  const LogArguments source(arguments);
  const TableExpr episodes_expr(arguments, kEpisodesExpr, RowOrder::kAsGiven);
  check_pattern_column(episodes_expr);
  const LogInput log = load_log(call, source);
  const episodes::Counting counting = source.counting.in(log.scale);
  const GivenPatterns given = read_patterns(call, Family::kEpisodes, episodes_expr, log.events);
  const Buffer<episodes::Tally> tallies =
      call.compute(engine::CountEpisodes{log.input.id, counting, episodes_in_log(call, given)});

  PatternRows rows(call, Family::kEpisodes, given.dictionary.values(),
                   log.population(counting.frequency));
  call.results().expect(given.size());
  Buffer<Code> events;
  for (size_t i = 0; i < given.size(); ++i) {
    events.clear();
    events.append(given[i]);
    if (!counting.ordered) parallel_sort(call, std::span(events));
    rows.add({events, tallies[i].count, tallies[i].sequences});
  }
}

const Declaration kEpisodeOccurrences{
    "episode_occurrences",
    {kTableExpr, kEpisode, kMaxSpan, kMinGap, kMaxGap, kContiguous, kFrequency, kOrdered, kParams},
    "sequence text, first_time text, last_time text, times text[]"};
PGP_FUNCTION(episode_occurrences, kEpisodeOccurrences) {
  const LogArguments source(arguments);
  const std::vector<std::string> texts = events_argument(arguments, kEpisode);
  const LogInput log = load_log(call, source);
  Buffer<Code> episode = find_named(call, Family::kEpisodes, log.events, texts, kEpisode);
  const engine::FindOccurrences job{log.input.id, source.counting.in(log.scale),
                                    std::move(episode)};
  add_occurrences(call, log, call.compute(job), texts.size());
}

const Declaration kCountEpisodeRules{
    "count_episode_rules",
    {kTableExpr, kRulesExpr, kMaxSpan, kMinGap, kMaxGap, kContiguous, kFrequency, kParams},
    "antecedent text[], consequent text, count bigint, support float8, confidence float8, "
    "triggers bigint, hits bigint, baseline float8, lift float8, lag_p10 float8, "
    "lag_median float8, lag_p90 float8",
    rule_rows};
PGP_FUNCTION(count_episode_rules, kCountEpisodeRules) {
  const LogArguments source(arguments);
  const TableExpr rules_expr(arguments, kRulesExpr, RowOrder::kAsGiven);
  check_rule_columns(rules_expr, RuleColumns::kSides);
  if (rules_expr.columns()[1].type.element()) {
    throw rules_expr.wrong_column_type(1, "a single event",
                                       "Give a rule for each consequent, with unnest(...).");
  }
  const LogInput log = load_log(call, source);
  const GivenPatterns rules = read_episode_rules(call, rules_expr, log.events);
  notice_absent(call, Family::kEpisodes, rules, rules.codes, rules_expr.argument());

  const episodes::Counting counting = source.counting.in(log.scale);
  const bool has_units = log.scale.type.is_integer() || log.scale.type.oid == DATEOID;
  const Buffer<episodes::RuleMeasures> measures = call.compute(engine::MeasureEpisodeRules{
      log.input.id, counting,
      has_units ? episodes::TimeAxis::kDiscrete : episodes::TimeAxis::kContinuous,
      episodes_in_log(call, rules)});

  Texts texts(rules.dictionary.values());
  TextArray array;
  call.results().expect(rules.size());
  for (size_t i = 0; i < rules.size(); ++i) {
    const episodes::RuleMeasures& own = measures[i];
    const auto triggers = static_cast<double>(own.triggers);
    const auto hits = static_cast<double>(own.hits);
    const auto by_chance = [&](double above, double below) {
      return has_baseline(counting) ? float8_or_null(above / below) : std::nullopt;
    };
    const auto lag = [&](size_t percentile) {
      return own.hits > 0 ? std::optional(Float8GetDatum(lag_of(own.lags[percentile], log.scale)))
                          : std::nullopt;
    };
    call.results().add(array.of(texts, rules[i].first(rules[i].size() - 1)),
                       texts.datum(rules[i].back()), Int64GetDatum(own.count),
                       float8_or_null(ratio(own.count, log.population(counting.frequency))),
                       float8_or_null(hits / triggers), Int64GetDatum(own.triggers),
                       Int64GetDatum(own.hits), by_chance(own.expected_hits, triggers),
                       by_chance(hits, own.expected_hits), lag(0), lag(1), lag(2));
  }
}

}  // namespace pgp::pg
