#include "pg/reader/feature_metadata.h"

namespace pgp::pg {

size_t FeatureMetadata::check_for(const match::MetricOptions& options,
                                  std::string_view argument) const {
  const match::MetricInfo& metric = match::info_of(options.metric);
  if (metric.is_divergence && first_negative) {
    const double value = first_negative->value;
    throw Error(ErrorCode::kBadValue,
                concat("the row of ", argument, " with id ", first_negative->id, " holds ",
                       is_double ? concat(value) : concat(static_cast<float>(value)), ", but ",
                       metric.name, " takes no negative values"),
                "Leave such rows out, or choose a metric that is no divergence.");
  }
  return metric.needs_shares() && options.smoothing == 0 ? zero_rows : 0;
}

Error wrong_width(std::string_view argument, std::string_view id, size_t features,
                  std::string_view other, size_t expected, bool are_bits) {
  return {ErrorCode::kBadValue,
          concat("the row of ", argument, " with id ", id, " has ", features,
                 are_bits ? " bit" : " feature", features == 1 ? "" : "s", ", but ", other, " has ",
                 expected),
          are_bits ? "Give all rows as many bits. If a hash has lost its leading zeros, convert "
                     "lpad(..., 16, '0') "
                     "of its text, where 16 is the number of digits in a whole hash. A cast to "
                     "bit(n) would pad on the right."
                   : "Give all rows the same features. Each element of an array counts as one."};
}

void check_feature_limit(std::string_view holder, size_t features, bool are_bits) {
  const char* unit = are_bits ? "bits" : "features";
  if (features <= match::kMaxFeatures) return;
  throw Error(ErrorCode::kLimitExceeded,
              concat(holder, " has ", features, " ", unit, ", but at most ", match::kMaxFeatures,
                     " are allowed"),
              concat("Use fewer ", unit, "."));
}

}  // namespace pgp::pg
