// Lets each parallel worker of a patternMatch pass on only the rows that may be among the best.
#pragma once

#include "core/match/problem.h"
#include "pg/scan/row_filter.h"

namespace pgp::pg {

RowFilterRecipe worker_filter(const match::MetricOptions& options, const match::Goal& goal,
                              std::span<const double> pattern);

}  // namespace pgp::pg
