#include "pg/functions/match/match_arguments.h"

#include "cpu/copy_numbers.h"
#include "pg/functions/match/example_facts.h"

namespace pgp::pg {
namespace {

using match::Metric;

constexpr size_t kUsualK = 5;

bool excludes_self(const Arguments& arguments) {
  return arguments.boolean("exclude_self").value_or(false);
}

std::optional<Metric> metric_argument(const Arguments& arguments) {
  std::vector<std::string_view> names;
  std::vector<Metric> metrics;
  for (const match::MetricInfo& info : match::kMetrics) {
    for (const std::string_view name : {info.name, info.alias}) {
      if (name.empty()) continue;
      names.push_back(name);
      metrics.push_back(info.metric);
    }
  }
  const std::optional<size_t> index = arguments.option_index("metric", names);
  return index ? std::optional(metrics[*index]) : std::nullopt;
}

Error bad_pattern(std::string_view fault, std::string hint) {
  return {ErrorCode::kInvalidArgument, concat("pattern ", fault), std::move(hint)};
}

}  // namespace

match::MetricOptions metric_options(const Arguments& arguments, Metric usual) {
  using match::Missing;
  using match::Scale;
  const match::MetricOptions options{
      metric_argument(arguments).value_or(usual), arguments.number("smoothing").value_or(0),
      arguments.option<Scale>(
          "scale", {{"none", Scale::kNone}, {"zscore", Scale::kZscore}, {"range", Scale::kRange}}),
      arguments.option<Missing>("missing",
                                {{"impute", Missing::kImpute}, {"skip", Missing::kSkip}})};
  const match::MetricInfo& metric = match::info_of(options.metric);
  if (options.smoothing < 0 || std::isinf(options.smoothing)) {
    throw invalid_argument("smoothing", "be finite and not negative", options.smoothing,
                           "Give the amount to add to every value, such as 1 for counts.");
  }
  if (options.smoothing != 0 && !metric.is_divergence) {
    throw invalid_argument("smoothing", concat("be 0 under the metric ", metric.name),
                           options.smoothing,
                           "Only kl, jensen_shannon and kl_skip_zeros take smoothing.");
  }
  if (options.scale != Scale::kNone && (metric.is_divergence || metric.takes_bits())) {
    throw invalid_argument("scale", concat("be none under the metric ", metric.name),
                           pg::quoted(arguments.text("scale").value_or("")),
                           metric.is_divergence
                               ? "Leave scale out, or choose a metric that is no divergence."
                               : "Leave scale out. Bits cannot be scaled.");
  }
  return options;
}

match::MetricOptions pattern_metric_options(const Arguments& arguments) {
  const match::MetricOptions options = metric_options(arguments, Metric::kL2);
  const match::MetricInfo& metric = match::info_of(options.metric);
  if (metric.is_mixed) {
    throw invalid_argument("metric", "be one for numbers alone", pg::quoted(metric.name),
                           "Use knn_join for mixed_euclidean and gower.");
  }
  return options;
}

match::Goal pattern_goal(const Arguments& arguments) {
  return {arguments.positive("k").value_or(match::kEveryRow),
          arguments.number("max_distance").value_or(match::kInfinity)};
}

match::Goal join_goal(const Arguments& arguments) {
  const std::optional<uint64_t> k = arguments.positive("k");
  const std::optional<double> radius = arguments.number("max_distance");
  return {k.value_or(radius ? match::kEveryRow : kUsualK), radius.value_or(match::kInfinity),
          excludes_self(arguments)};
}

match::Goal prediction_goal(const Arguments& arguments) {
  return {.k = arguments.positive("k").value_or(kUsualK), .exclude_self = excludes_self(arguments)};
}

match::Weights weights_argument(const Arguments& arguments, const match::MetricInfo& metric) {
  using enum match::Weights;
  const auto weights = arguments.option<match::Weights>(
      "weights", {{"uniform", kUniform}, {"distance", kDistance}, {"linear", kLinear}});
  if (weights != kUniform && metric.can_be_negative) {
    throw invalid_argument(
        "weights", concat("be uniform under the metric ", metric.name),
        pg::quoted(arguments.text("weights").value_or("")),
        "Its distances can be negative. Leave weights out, or change the metric.");
  }
  return weights;
}

std::optional<Buffer<double>> pattern_argument(const Arguments& arguments,
                                               const match::MetricOptions& options) {
  const std::optional<Datum> datum = arguments.datum("pattern");
  if (!datum) return std::nullopt;
  const ArrayView array(*datum);
  const match::MetricInfo& metric = match::info_of(options.metric);
  const char* one_for_each = metric.takes_bits()
                                 ? "Give a 0 or a 1 for each bit, as bit_pattern(B'1010') does."
                                 : "Give one finite number for each feature.";
  if (array.size() == 0) throw bad_pattern("is empty", one_for_each);
  check_feature_limit("pattern", array.size(), metric.takes_bits());
  if (array.has_nulls()) throw bad_pattern("holds a NULL", one_for_each);

  Buffer<double> pattern(array.size());
  const cpu::NumberSummary facts = cpu::copy_numbers(pattern.data(), array.data(), array.size());
  for (const double value : pattern) {
    if (metric.takes_bits() ? value != 0 && value != 1 : !std::isfinite(value)) {
      throw bad_pattern(concat("holds ", value), one_for_each);
    }
    if (value < 0 && metric.is_divergence) {
      throw bad_pattern(concat("holds ", value, ", but ", metric.name, " takes no negative values"),
                        "Choose a metric that is no divergence.");
    }
  }
  if (facts.all_zero && metric.needs_shares() && options.smoothing == 0) {
    throw bad_pattern(concat("sums to 0, so ", metric.name, " cannot scale it to sum 1"),
                      "Give it a positive value, or give smoothing.");
  }
  return pattern;
}

}  // namespace pgp::pg
