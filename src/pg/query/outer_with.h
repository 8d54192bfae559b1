// A table expression cannot see the WITH queries around its call. If a table has the name of one,
// the call would read that table where plain SQL would not.
#pragma once

#include "pg/base/api.h"

struct FuncExpr;
struct PlannerInfo;

namespace pgp::pg {

// Raises 22023 if `table_expr`, a text among the call's arguments, names such a table, and 42P01 if
// it names just the WITH query. Only the planner sees what is around a call.
void refuse_outer_with(const PlannerInfo* root, const FuncExpr& call, Datum table_expr);

}  // namespace pgp::pg
