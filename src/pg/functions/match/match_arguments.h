// The arguments that the matching functions share. Each throws 22023 for a value that it refuses.
#pragma once

#include "core/match/votes.h"
#include "pg/query/arguments.h"

namespace pgp::pg {

// From metric, smoothing, scale and missing.
match::MetricOptions metric_options(const Arguments& arguments, match::Metric usual);
match::Weights weights_argument(const Arguments& arguments, const match::MetricInfo& metric);
// Nothing for NULL.
std::optional<Buffer<double>> pattern_argument(const Arguments& arguments,
                                               const match::MetricOptions& options);

}  // namespace pgp::pg
