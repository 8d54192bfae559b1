// The arguments that the itemset and episode functions share.
#pragma once

#include <cfloat>

#include "core/mining/thresholds.h"
#include "pg/call/arguments.h"

namespace pgp::pg {

constexpr ValueRange share_above_zero(const char* hint) {
  return {DBL_TRUE_MIN, 1, "be above 0 and at most 1", hint};
}

inline constexpr Float8Argument kMinSupport{
    "min_support", "NULL",
    share_above_zero("It is a share, such as 0.01. For a count, use min_count.")};
inline constexpr Float8Argument kMinConfidence{
    "min_confidence", "0.8", {0, 1, "lie between 0 and 1", "It is a share, such as 0.8."}};
inline constexpr BigintArgument kMinCount{"min_count"};
inline constexpr IntArgument kMinSize{"min_size", "1"};
inline constexpr IntArgument kMaxSize{"max_size"};
inline constexpr BigintArgument kTopK{"top_k"};
inline constexpr Argument kRulesExpr = table_argument("rules_expr");

inline RowEstimate top_k_rows(const PlannedCall& call) { return call.integer(kTopK); }
inline RowEstimate rule_rows(const PlannedCall& call) { return call.rows(kRulesExpr); }

// min_support and min_count. One of them, or top_k, must be given.
Thresholds thresholds_argument(const Arguments& arguments);
// min_size, max_size and top_k.
Selection selection_argument(const Arguments& arguments);
// max_size of a function that returns rules: at least 2, and UINT32_MAX if there is none.
uint32_t rule_size_argument(const Arguments& arguments);

}  // namespace pgp::pg
