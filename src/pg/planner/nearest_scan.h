// The plan node through which every query uses a patterns index.
//
// Its first child is an ordinary index scan in the order of a distance, which the node stops at the
// query's radius. If that scan spends its allowance, as when a filter drops all near rows, the node
// goes on with its second child: the table's best other path, sorted by the same distance. It skips
// the rows that it has returned already. Both children test all of the query's conditions, in
// PostgreSQL's own order.
//
// The children give the table's needed columns, then the tuple id, and under an order the distance.
#pragma once

#include "pg/planner/distance_terms.h"

namespace pgp::pg {

// Plain data, which the plan carries as bytes.
struct NearestPlan {
  bool is_ordered = false;
  Placement placement{};
  bool wants_few = false;
  bool drops_nulls = false;  // a condition does
  // The index child has no distance column, since the scan has measured that value already.
  bool takes_distance_from_scan = false;
  double row_cost = 0;
  double expected_share = 1;
  Allowance first_allowance{};
  double rescan_allowance = 0;
};

// `children` are the paths; a function's own plan has only the first. `limits` are expressions of
// type bigint whose sum is the number of rows that will probably be asked for, or none.
CustomPath* make_nearest_path(const NearestPlan& plan, List* children, const Formula& conditions,
                              List* limits, Expr* distance);

bool is_nearest_path(const Path* path);
bool is_nearest_scan(const Plan* plan);

void register_nearest_paths();

}  // namespace pgp::pg
