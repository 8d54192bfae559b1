// The arguments that the matching functions share, and the two functions that also run on shards.
#pragma once

#include <cfloat>

#include "core/match/votes.h"
#include "pg/base/settings.h"
#include "pg/call/arguments.h"

namespace pgp::pg {

inline const OptionArgument<match::Metric> kMetric{
    "metric", [] {
      std::vector<std::pair<std::string_view, match::Metric>> options;
      for (const match::MetricInfo& info : match::kMetrics) {
        options.emplace_back(info.name, info.metric);
        if (!info.alias.empty()) options.emplace_back(info.alias, info.metric);
      }
      return options;
    }()};
inline const OptionArgument<match::Scale> kScale{"scale",
                                                 {{"none", match::Scale::kNone},
                                                  {"zscore", match::Scale::kZscore},
                                                  {"range", match::Scale::kRange}}};
inline const OptionArgument<match::Missing> kMissing{
    "missing", {{"impute", match::Missing::kImpute}, {"skip", match::Missing::kSkip}}};
inline constexpr Float8Argument kSmoothing{
    "smoothing",
    "0",
    {0, DBL_MAX, "be finite and not negative",
     "Give the amount to add to every value, such as 1 for counts."}};
inline constexpr BoolArgument kExcludeSelf{"exclude_self", "false"};
inline constexpr Argument kQueryExpr = table_argument("query_expr");

// knn_join's k if neither k nor max_distance is given, and the planner's guess if k is not known.
inline constexpr size_t kUsualK = 5;

inline RowEstimate pattern_match_rows(const PlannedCall& call) {
  // Without a cache the call would plan the table again, and run its immutable functions twice.
  if (cache_size_setting() == 0) return call.integer(kK);
  if (const RowEstimate k = call.integer(kK)) return call.at_most(*k, kTableExpr);
  return call.is_null(kK) && call.is_null(kMaxDistance) ? call.rows(kTableExpr) : std::nullopt;
}
inline const Declaration kPatternMatch{
    "patternMatch",
    {kTableExpr, kPattern, kK, kMetric, kMaxDistance, kSmoothing, kParams},
    "id bigint, distance float8",
    pattern_match_rows,
    Twin::kYes};

inline RowEstimate knn_join_rows(const PlannedCall& call) {
  const double k = call.at_most(call.integer(kK).value_or(kUsualK), kTableExpr);
  return scaled(call.rows(kQueryExpr), k);
}
inline const Declaration kKnnJoin{"knn_join",
                                  {kTableExpr, kQueryExpr, kK, kMetric, kMaxDistance, kSmoothing,
                                   kScale, kExcludeSelf, kMissing, kParams},
                                  "query_id bigint, id bigint, rank bigint, distance float8",
                                  knn_join_rows,
                                  Twin::kYes};

// From metric, smoothing, scale and missing. Throws 22023 if they do not go together.
match::MetricOptions metric_options(const Arguments& arguments);
// The same for patternMatch, which takes no metric of mixed columns.
match::MetricOptions pattern_metric_options(const Arguments& arguments);
// From k, max_distance and exclude_self.
match::Goal pattern_goal(const Arguments& arguments);
match::Goal knn_goal(const Arguments& arguments);
// Nothing for NULL.
std::optional<Buffer<double>> pattern_argument(const Arguments& arguments,
                                               const match::MetricOptions& options);

}  // namespace pgp::pg
