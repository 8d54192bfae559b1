// What the current role may do. These ask no other extension, whose hooks expect a running
// statement, and raise no error of their own. Call them inside guarded().
#pragma once

#include "pg/base/api.h"

struct PlannedStmt;

namespace pgp::pg {

bool may_execute(Oid function);

// Whether the executor would let the role read the plan's tables and columns.
bool may_read(const PlannedStmt& plan);

}  // namespace pgp::pg
