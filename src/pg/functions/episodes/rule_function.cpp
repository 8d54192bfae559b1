// count_episode_rules.
#include "engine/jobs/sequence_jobs.h"
#include "pg/functions/episodes/log_arguments.h"

namespace pgp::pg {
namespace {

// Throws 42804 unless the columns are (antecedent[], consequent).
ValueType antecedent_element(const TableExpr& rules) {
  if (rules.columns().size() != 2) throw rules.wrong_column_count("(antecedent[], consequent)");
  const std::optional<ValueType> element = rules.columns()[0].type.element();
  if (!element) {
    throw rules.wrong_column_type(0, "an array", "Build one with ARRAY[...] or array_agg.");
  }
  if (rules.columns()[1].type.element()) {
    throw rules.wrong_column_type(1, "a single event",
                                  "Give a rule for each consequent, with unnest(...).");
  }
  return *element;
}

// Makes one episode of each rule. The two sides may differ in type, so each has its own numbers.
class EpisodeRuleSink : public RowSink {
 public:
  EpisodeRuleSink(Call& call, const TableExpr& rules, const ValueType& element)
      : call_(call),
        rules_(rules),
        antecedents_(call, element),
        consequents_(call, rules.columns()[1].type) {}

  void row(const Datum* values, const bool* nulls) override {
    ++rows_;
    if (nulls[0] || nulls[1]) return skip("a NULL side");
    const size_t begin = numbers_.size();
    if (antecedents_.add_elements(values[0], numbers_) > 0) {
      throw bad_row("contains NULL", "Remove it with array_remove(..., NULL).");
    }
    if (numbers_.size() == begin) {
      throw bad_row("has an empty antecedent", "To count an event by itself, use count_episodes.");
    }
    numbers_.push_back(consequents_.add(values[1]));
    ends_.push_back(numbers_.size());
  }

  GivenPatterns finish(const Dictionary& events) {
    ValueList given(events.type());
    append_given(call_, antecedents_.values(), rules_.argument(), given);
    append_given(call_, consequents_.values(), rules_.argument(), given);
    for (const size_t end : ends_) {
      call_.check();
      numbers_[end - 1] += antecedents_.size();
    }
    return patterns_of(call_, given, events, std::move(numbers_), std::move(ends_));
  }

 private:
  Error bad_row(std::string_view fault, std::string hint) const {
    return {ErrorCode::kBadValue, concat("row ", rows_, " of ", rules_.argument(), " ", fault),
            std::move(hint)};
  }

  Call& call_;
  const TableExpr& rules_;
  Interner antecedents_;
  Interner consequents_;
  uint64_t rows_ = 0;
  Buffer<Code> numbers_;
  Buffer<size_t> ends_;
};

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
  const ValueType element = antecedent_element(rules_expr);
  const LogInput log = load_log(call, source);
  EpisodeRuleSink sink(call, rules_expr, element);
  call.read(rules_expr, sink);
  const GivenPatterns rules = sink.finish(log.events);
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
