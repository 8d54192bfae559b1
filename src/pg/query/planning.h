// Steering the planner for one query of ours. A setting such as enable_sort would also reach the
// functions that the planner calls, and the plans that those keep.
#pragma once

#include "core/base/basics.h"
#include "pg/base/api.h"

extern "C" {
#include "nodes/params.h"
}

namespace pgp::pg {

// pg_plan_query() without values for parameters. Call it inside guarded().
PlannedStmt* plan_query(Query* query, const char* source, int cursor_options);

// A query that is ordered by a column of this name is planned for its first rows, and takes that
// order from an index wherever one gives it.
inline constexpr const char* kDistanceColumn = "pg_patterns distance";

// Such a query is planned for about so many rows.
inline constexpr double kFirstRows = 10;
bool is_planning_for_function(const PlannerInfo* root);

// Until the end of the scope, this applies to the query whose text lies at `source`:
// - The n-th of the `hoisted` expressions becomes the parameter $n. Estimates follow `values`,
//   which may be an empty list but not null.
// - Parallel workers hand the final rows over at no cost, as they do in packs.
// - kDistanceColumn has its meaning.
struct Planning : Immovable {
  Planning(const char* own_source, const List* own_hoisted, ParamListInfo own_values);
  ~Planning();

  const char* source;
  const List* hoisted;
  ParamListInfo values;
  const Planning* outer;
};

}  // namespace pgp::pg
