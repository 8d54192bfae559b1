// The names in a query's text, before any is looked up. Call these inside guarded().
#pragma once

#include "core/base/function_ref.h"
#include "pg/base/nodes.h"

namespace pgp::pg {

// The first node of the raw `statements` that `is_sought`, or null. Where a WITH query called
// `outside_with` can be named, none is sought.
Node* find_written(const List* statements, FunctionRef<bool(Node*)> is_sought,
                   const char* outside_with = "");

// The schemas that have a table or view of this name, as SQL writes them.
List* schemas_with(const char* table);

// For the error context callback `own`. If the error is of a table or column that `source` names
// in vain, this adds a hint that fits the cause.
void hint_at_missing_name(const char* source, const ErrorContextCallback& own);

// A table expression cannot see the WITH queries around its call. If a table has the name of one,
// the call would read that table where plain SQL would not.

// Raises 22023 if `table_expr`, a text among the call's arguments, names such a table, and 42P01 if
// it names just the WITH query. Only the planner sees what is around a call.
void refuse_outer_with(const PlannerInfo* root, const FuncExpr& call, Datum table_expr);

}  // namespace pgp::pg
