// Planning a table expression while the statement around it is still being planned.
#pragma once

#include <optional>

#include "pg/base/api.h"
#include "pg/base/guard.h"

namespace pgp::pg {

// The planner's guess at the rows of `table_expr`, a text, given `params`, a text[]. Nothing if the
// text is faulty or the caller may not read its tables: the call may never run, and raises the
// error itself if it does.
std::optional<double> trial_plan_rows(Datum table_expr, std::optional<Datum> params);

}  // namespace pgp::pg
