#include "pg/functions/match/match_arguments.h"

#include "cpu/copy_numbers.h"
#include "pg/reader/feature_metadata.h"

namespace pgp::pg {
namespace {

Error bad_pattern(std::string_view fault, std::string hint) {
  return {ErrorCode::kInvalidArgument, concat("pattern ", fault), std::move(hint)};
}

}  // namespace

match::MetricOptions metric_options(const Arguments& arguments) {
  const match::MetricOptions options{arguments[kMetric], arguments[kSmoothing].value(),
                                     arguments[kScale], arguments[kMissing]};
  const match::MetricInfo& metric = match::info_of(options.metric);
  if (options.smoothing != 0 && !metric.is_divergence) {
    throw invalid_argument(kSmoothing, concat("be 0 under the metric ", metric.name),
                           options.smoothing,
                           "Only kl, jensen_shannon and kl_skip_zeros take smoothing.");
  }
  if (options.scale != match::Scale::kNone && (metric.is_divergence || metric.takes_bits())) {
    throw invalid_argument(kScale, concat("be none under the metric ", metric.name),
                           pg::quoted(arguments.text(kScale).value_or("")),
                           metric.is_divergence
                               ? "Leave scale out, or choose a metric that is no divergence."
                               : "Leave scale out. Bits cannot be scaled.");
  }
  return options;
}

match::MetricOptions pattern_metric_options(const Arguments& arguments) {
  const match::MetricOptions options = metric_options(arguments);
  const match::MetricInfo& metric = match::info_of(options.metric);
  if (metric.is_mixed) {
    throw invalid_argument(kMetric, "be one for numbers alone", pg::quoted(metric.name),
                           "Use knn_join for mixed_euclidean and gower.");
  }
  return options;
}

match::Goal pattern_goal(const Arguments& arguments) {
  return {arguments[kK].value_or(match::kEveryRow),
          arguments[kMaxDistance].value_or(match::kInfinity)};
}

match::Goal knn_goal(const Arguments& arguments) {
  const std::optional<uint64_t> k = arguments[kK];
  const std::optional<double> radius = arguments[kMaxDistance];
  return {k.value_or(radius ? match::kEveryRow : kUsualK), radius.value_or(match::kInfinity),
          arguments[kExcludeSelf]};
}

std::optional<Buffer<double>> pattern_argument(const Arguments& arguments,
                                               const match::MetricOptions& options) {
  const std::optional<Datum> datum = arguments.datum(kPattern);
  if (!datum) return std::nullopt;
  const ArrayView array(*datum);
  const match::MetricInfo& metric = match::info_of(options.metric);
  const char* one_for_each = metric.takes_bits()
                                 ? "Give a 0 or a 1 for each bit, as bit_pattern(B'1010') does."
                                 : "Give one finite number for each feature.";
  if (array.size() == 0) throw bad_pattern("is empty", one_for_each);
  check_feature_limit(kPattern, array.size(), metric.takes_bits());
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
