#include "pg/query/planning.h"

#include <cstring>
#include <utility>

#include "pg/base/nodes.h"

extern "C" {
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
}

namespace pgp::pg {
namespace {

const Planning* innermost = nullptr;
planner_hook_type next_planner = nullptr;
create_upper_paths_hook_type next_upper_hook = nullptr;

Node* with_parameters(Node* node, void* argument) {
  if (node == nullptr) return nullptr;
  const auto mutator = as_walker(with_parameters);
  if (IsA(node, Query)) {
    return as_node(query_tree_mutator(castNode(Query, node), mutator, argument, 0));
  }
  const auto* hoisted = static_cast<const List*>(argument);
  for (int i = 0; i < list_length(hoisted); ++i) {
    if (!equal(node, list_nth(hoisted, i))) continue;
    Param* parameter = makeNode(Param);
    parameter->paramkind = PARAM_EXTERN;
    parameter->paramid = i + 1;
    parameter->paramtype = exprType(node);
    parameter->paramtypmod = exprTypmod(node);
    parameter->paramcollid = exprCollation(node);
    parameter->location = -1;
    return as_node(parameter);
  }
  return expression_tree_mutator(node, mutator, argument);
}

// From version 19 the planner has one more parameter, for EXPLAIN.
template <class... Rest>
PlannedStmt* steer_planner(Query* query, const char* source, int options, ParamListInfo values,
                           Rest... rest) {
  if (innermost != nullptr && source == innermost->source) {
    values = innermost->values;
    if (innermost->hoisted != NIL) {
      query =
          castNode(Query, with_parameters(as_node(query), const_cast<List*>(innermost->hoisted)));
    }
  }
  return (next_planner != nullptr ? next_planner : standard_planner)(query, source, options, values,
                                                                     rest...);
}

// Whether the table expression itself is being planned. A query that some function plans meanwhile
// has other parameters.
bool is_ours(const PlannerInfo* root) {
  return innermost != nullptr && root->glob->boundParams == innermost->values;
}

bool is_ordered_by_distance(const PlannerInfo* root) {
  const Query* query = root->parse;
  if (query->sortClause == NIL) return false;
  const TargetEntry* key =
      get_sortgroupclause_tle(linitial_node(SortGroupClause, query->sortClause), query->targetList);
  return key->resname != nullptr && std::strcmp(key->resname, kDistanceColumn) == 0;
}

void keep_quickest_start(RelOptInfo* result) {
  auto* best = static_cast<Path*>(linitial(result->pathlist));
  const double fraction = kFirstRows / (best->rows + 100);
  for (Path* path : members_of<Path>(result->pathlist)) {
    if (compare_fractional_path_costs(path, best, fraction) < 0) best = path;
  }
  result->pathlist = list_of(best);
}

// Adds a Gather whose rows cost nothing, since packs make them cheap. The planner then uses workers
// wherever it would for an aggregate over the same rows.
void add_free_gather(PlannerInfo* root, RelOptInfo* input, RelOptInfo* result) {
  if (input->partial_pathlist == NIL || !result->consider_parallel) return;
  auto* part = static_cast<Path*>(linitial(input->partial_pathlist));
  double rows = static_cast<Path*>(linitial(result->pathlist))->rows;
  Path* gather = &create_gather_path(root, input, part, part->pathtarget, nullptr, &rows)->path;
  gather->total_cost -= parallel_tuple_cost * rows;
  add_path(result, gather);
}

void choose_final_paths(PlannerInfo* root, UpperRelationKind stage, RelOptInfo* input,
                        RelOptInfo* result, void* extra) {
  if (next_upper_hook != nullptr) next_upper_hook(root, stage, input, result, extra);
  if (stage != UPPERREL_FINAL || !is_ours(root)) return;
  if (is_ordered_by_distance(root)) {
    keep_quickest_start(result);
  } else if (root->parent_root == nullptr &&
             !static_cast<FinalPathExtraData*>(extra)->limit_needed) {
    add_free_gather(root, input, result);
  }
}

}  // namespace

PlannedStmt* plan_query(Query* query, const char* source, int cursor_options) {
#if PG_VERSION_NUM >= 190000
  return pg_plan_query(query, source, cursor_options, nullptr, nullptr);
#else
  return pg_plan_query(query, source, cursor_options, nullptr);
#endif
}

bool is_planning_for_function(const PlannerInfo* root) {
  return is_ours(root) && is_ordered_by_distance(root);
}

Planning::Planning(const char* own_source, const List* own_hoisted, ParamListInfo own_values)
    : source(own_source),
      hoisted(own_hoisted),
      values(own_values),
      outer(std::exchange(innermost, this)) {
  static bool has_hooks = false;
  if (std::exchange(has_hooks, true)) return;
  next_planner = std::exchange(planner_hook, planner_hook_type{steer_planner});
  next_upper_hook = std::exchange(create_upper_paths_hook, choose_final_paths);
}

Planning::~Planning() { innermost = outer; }

}  // namespace pgp::pg
