// A table expression cannot see the WITH queries around its call. If a table has the name of one,
// it reads that table, which is hardly what was meant.
#pragma once

#include "pg/base/api.h"

struct FuncExpr;
struct PlannerInfo;

namespace pgp::pg {

// Only the planner sees what is around a call. `table_expr` is one of its arguments, a text.
void warn_of_ignored_with(const PlannerInfo* root, const FuncExpr& call, Datum table_expr);

}  // namespace pgp::pg
