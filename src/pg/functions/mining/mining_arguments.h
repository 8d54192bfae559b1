// The arguments that the itemset and episode functions share. Each throws 22023 for a bad value.
#pragma once

#include "core/mining/thresholds.h"
#include "pg/query/arguments.h"

namespace pgp::pg {

// min_support and min_count. One of them, or top_k, must be given.
Thresholds thresholds_argument(const Arguments& arguments);
// min_size, max_size and top_k.
Selection selection_argument(const Arguments& arguments);
// max_size of a function that returns rules: at least 2, and UINT32_MAX if it is not given.
uint32_t rule_size_argument(const Arguments& arguments);
double min_confidence_argument(const Arguments& arguments);

}  // namespace pgp::pg
