// count_episode_rules.
#include "engine/jobs/sequence_jobs.h"
#include "pg/functions/episodes/log_arguments.h"

namespace pgp::pg {
namespace {

// Throws 42804 unless the columns are (antecedent[], consequent).
void check_episode_rule_columns(const TableExpr& rules) {
  if (rules.columns().size() != 2) throw rules.wrong_column_count("(antecedent[], consequent)");
  if (!rules.columns()[0].type.element()) {
    throw rules.wrong_column_type(0, "an array", "Build one with ARRAY[...] or array_agg.");
  }
  if (rules.columns()[1].type.element()) {
    throw rules.wrong_column_type(1, "a single event",
                                  "Give a rule for each consequent, with unnest(...).");
  }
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
  check_episode_rule_columns(rules_expr);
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
