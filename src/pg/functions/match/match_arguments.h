// The arguments that the matching functions share. Each throws 22023 for a value that it refuses.
#pragma once

#include "core/match/votes.h"
#include "pg/query/arguments.h"

namespace pgp::pg {

// From metric, smoothing, scale and missing.
match::MetricOptions metric_options(const Arguments& arguments, match::Metric usual);
// The same for patternMatch, which takes no metric of mixed columns.
match::MetricOptions pattern_metric_options(const Arguments& arguments);
// From k, max_distance and exclude_self: patternMatch's, knn_join's, and that of a prediction.
match::Goal pattern_goal(const Arguments& arguments);
match::Goal join_goal(const Arguments& arguments);
match::Goal prediction_goal(const Arguments& arguments);
match::Weights weights_argument(const Arguments& arguments, const match::MetricInfo& metric);
// Nothing for NULL.
std::optional<Buffer<double>> pattern_argument(const Arguments& arguments,
                                               const match::MetricOptions& options);

}  // namespace pgp::pg
