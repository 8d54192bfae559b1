// The names in a query's text, before any is looked up. Call these inside guarded().
#pragma once

#include "core/base/function_ref.h"
#include "pg/base/api.h"

struct List;
struct Node;

namespace pgp::pg {

// The first node of the raw `statements` that `is_sought`, or null. Where a WITH query called
// `outside_with` can be named, none is sought.
Node* find_written(const List* statements, FunctionRef<bool(Node*)> is_sought,
                   const char* outside_with = "");

// For the error context callback `own`. If the error is of a table or column that `source` names
// in vain, this adds a hint that fits the cause.
void hint_at_missing_name(const char* source, const ErrorContextCallback& own);

}  // namespace pgp::pg
