// The values of stable expressions that hold no column, such as current_setting('app.tenant').
#pragma once

#include <optional>

#include "pg/query/digest.h"

struct List;

namespace pgp::pg {

// Empty if one raises an error, which the query may never get to, or if one is the time of day to
// the microsecond, which no later transaction will ask for.
std::optional<Digest> evaluate_stable_values(List* expressions);

}  // namespace pgp::pg
