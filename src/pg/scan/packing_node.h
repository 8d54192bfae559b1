// A plan node that parallel workers run below a Gather. It turns their rows into packs, since a
// Gather costs more for each tuple than the scan that the workers share.
#pragma once

#include "pg/scan/row_filter.h"

struct PlannedStmt;

namespace pgp::pg {

void register_packing_node();

// A copy of `plan` that returns packs, or null if the plan does not end in a plain Gather.
// `filter` may be null.
PlannedStmt* packing_plan(const PlannedStmt* plan, const RowFilterRecipe* filter);
bool can_pack(const PlannedStmt* plan);

}  // namespace pgp::pg
