// The conditions of a query that an index scan can apply itself. Call inside guarded().
#pragma once

#include "pg/base/nodes.h"

namespace pgp::pg {

// A list of IndexClause nodes, by column. The planner finds these only for the paths that it makes,
// and then, by version, leaves out lists and boolean constants.
List* index_conditions(PlannerInfo* root, IndexOptInfo* index);

}  // namespace pgp::pg
