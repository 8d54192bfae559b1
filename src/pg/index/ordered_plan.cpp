#include "pg/index/ordered_plan.h"

#include <cmath>

#include "engine/client/link.h"
#include "pg/base/scratch.h"
#include "pg/index/method.h"
#include "pg/planner/nearest_scan.h"
#include "pg/scan/query_source.h"

extern "C" {
#include "optimizer/cost.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
}

namespace pgp::pg {
namespace {

// The type of the operator class that a column of `type` gets.
Oid class_type_of(Oid type) { return type == VARBITOID ? BITOID : type; }

// The operator <~~> for `type`, if one of these tables has an index on that type.
Oid find_operator(const List* tables, Oid type) {
  Oid found = InvalidOid;
  for (int i = 0; found == InvalidOid && i < list_length(tables); ++i) {
    Relation table = relation_open(list_nth_oid(tables, i), AccessShareLock);
    for (const ListCell index : cells_of(RelationGetIndexList(table))) {
      Relation relation = index_open(index.oid_value, AccessShareLock);
      if (is_patterns_index(relation) && relation->rd_opcintype[0] == type) {
        found = get_opfamily_member(relation->rd_opfamily[0], type, BYTEAOID,
                                    static_cast<int16>(Strategy::kPatternMatch));
      }
      index_close(relation, NoLock);
    }
    relation_close(table, NoLock);
  }
  return found;
}

// Gives a query one more column, the distance of its last from a parameter, and orders it by that.
// The query is rewritten already, and its own parameters have become constants.
struct DistanceOrder {
  // Returns false if the query's rows depend on each other or on their order.
  bool add_to(Query* query) const {
    check_stack_depth();
    if (query->limitCount != nullptr || query->limitOffset != nullptr || query->hasAggs ||
        query->groupClause != NIL || query->groupingSets != NIL || query->havingQual != nullptr ||
        query->hasWindowFuncs || query->windowClause != NIL || query->distinctClause != NIL ||
        query->hasTargetSRFs) {
      return false;
    }
    // A hidden column can only belong to the ORDER BY that is being replaced.
    while (llast_node(TargetEntry, query->targetList)->resjunk) {
      query->targetList = list_delete_last(query->targetList);
    }
    Expr* features = llast_node(TargetEntry, query->targetList)->expr;
    const auto number = static_cast<AttrNumber>(list_length(query->targetList) + 1);
    Expr* distance = nullptr;
    if (query->setOperations != nullptr) {
      // The planner takes no order into a branch that has a WHERE.
      if (!add_to_branches(query, query->setOperations)) return false;
      distance =
          &makeVar(castNode(Var, features)->varno, number, FLOAT8OID, -1, InvalidOid, 0)->xpr;
    } else {
      if (class_type_of(getBaseType(exprType(as_node(features)))) != type) return false;
      distance = distance_from(features);
    }
    TargetEntry* column = makeTargetEntry(distance, number, pstrdup(kDistanceColumn), false);
    query->targetList = lappend(query->targetList, column);
    SortGroupClause* order = makeNode(SortGroupClause);
    order->tleSortGroupRef = assignSortGroupRef(column, query->targetList);
    get_sort_group_operators(FLOAT8OID, true, true, false, &order->sortop, &order->eqop, nullptr,
                             &order->hashable);
    query->sortClause = list_of(order);
    return true;
  }

  bool add_to_branches(Query* query, Node* node) const {
    if (IsA(node, RangeTblRef)) {
      RangeTblEntry* branch = rt_fetch(castNode(RangeTblRef, node)->rtindex, query->rtable);
      branch->eref->colnames = lappend(branch->eref->colnames, makeString(pstrdup("distance")));
      return add_to(branch->subquery);
    }
    check_stack_depth();
    SetOperationStmt* operation = castNode(SetOperationStmt, node);
    operation->colTypes = lappend_oid(operation->colTypes, FLOAT8OID);
    operation->colTypmods = lappend_int(operation->colTypmods, -1);
    operation->colCollations = lappend_oid(operation->colCollations, InvalidOid);
    return operation->op == SETOP_UNION && operation->all &&
           add_to_branches(query, operation->larg) && add_to_branches(query, operation->rarg);
  }

  Expr* distance_from(Expr* features) const {
    auto* row = static_cast<Expr*>(copyObjectImpl(features));
    Param* pattern = makeNode(Param);
    pattern->paramkind = PARAM_EXTERN;
    pattern->paramid = pattern_number;
    pattern->paramtype = BYTEAOID;
    pattern->paramtypmod = -1;
    // The planner drops the relabelling unless it is of a domain.
    row = &makeRelabelType(row, type, -1, InvalidOid, COERCE_IMPLICIT_CAST)->xpr;
    return make_opclause(distance_operator, FLOAT8OID, false, row, &pattern->xpr, InvalidOid,
                         InvalidOid);
  }

  Oid type;
  Oid distance_operator;
  int pattern_number;
};

// Whether holds(node) is true for the node or one below it. The search goes below a node only if
// descends(node).
template <class Holds, class Descends>
bool any_node(const Plan* plan, const Holds& holds, const Descends& descends) {
  if (plan == nullptr) return false;
  if (holds(plan)) return true;
  if (!descends(plan)) return false;
  const List* children = NIL;
  if (IsA(plan, Append)) children = reinterpret_cast<const Append*>(plan)->appendplans;
  if (IsA(plan, MergeAppend)) children = reinterpret_cast<const MergeAppend*>(plan)->mergeplans;
  for (const Plan* child : members_of<Plan>(children)) {
    if (any_node(child, holds, descends)) return true;
  }
  const Plan* below = IsA(plan, SubqueryScan) ? reinterpret_cast<const SubqueryScan*>(plan)->subplan
                                              : plan->lefttree;
  return any_node(below, holds, descends) || any_node(plan->righttree, holds, descends);
}

template <class Holds>
bool any_node(const Plan* plan, const Holds& holds) {
  return any_node(plan, holds, [](const Plan*) { return true; });
}

PlannedStmt* make_plan(const TableExpr& table) {
  PreparedQuery& prepared = table.query()->prepared();
  const List* tables = prepared.plan_dependencies().relations;
  const Oid type = class_type_of(table.columns().back().type.oid);
  const Oid distance = guarded([&] { return find_operator(tables, type); });
  if (distance == InvalidOid) return nullptr;
  const Planning steered = prepared.planning();
  Query* query = guarded([&]() -> Query* {
    if (!may_execute(get_opcode(distance))) return nullptr;
    auto* copy = static_cast<Query*>(copyObjectImpl(prepared.query()));
    return DistanceOrder{type, distance, steered.values->numParams}.add_to(copy) ? copy : nullptr;
  });
  if (query == nullptr) return nullptr;
  PlannedStmt* plan =
      guarded([&] { return plan_query(query, prepared.source(), CURSOR_OPT_FAST_PLAN); });
  // The planner has decided on compiling by the cost of all rows.
  plan->jitFlags = 0;
  const auto keeps_order = [](const Plan* node) { return !IsA(node, Sort); };
  return any_node(plan->planTree, is_nearest_scan, keeps_order) ? plan : nullptr;
}

// Before version 18, each node that a setting disables has added disable_cost.
double without_penalties(double cost) { return std::fmod(cost, disable_cost); }

}  // namespace

std::optional<OrderedPlan> OrderedPlan::of(const TableExpr& table) {
  // An ordered plan may be run more than once, and not to its end, which a volatile expression
  // would notice.
  if (table.query() == nullptr || table.source().is_volatile() || !enable_indexscan)
    return std::nullopt;
  PlannedStmt* plan = table.query()->prepared().ordered_plan([&] { return make_plan(table); });
  return plan != nullptr ? std::optional(OrderedPlan(table, plan)) : std::nullopt;
}

double OrderedPlan::startup_cost() const {
  return without_penalties(plan_->planTree->startup_cost);
}

double OrderedPlan::cost_of_rows(double rows) const {
  const Plan& top = *plan_->planTree;
  return (top.total_cost - top.startup_cost) * std::min(1.0, rows / std::max(top.plan_rows, 1.0));
}

bool OrderedPlan::is_whole_column() const {
  return !any_node(plan_->planTree, [](const Plan* node) {
    if (node->qual != NIL) return true;
    if (is_nearest_scan(node)) {
      const Plan* scan =
          members_of<Plan>(reinterpret_cast<const CustomScan*>(node)->custom_plans)[0];
      return !IsA(scan, IndexScan) || scan->qual != NIL ||
             reinterpret_cast<const IndexScan*>(scan)->indexqual != NIL;
    }
    return !IsA(node, MergeAppend) && !IsA(node, Result) && !IsA(node, SubqueryScan);
  });
}

void OrderedPlan::run(Datum pattern, FunctionRef<bool(const Datum*, const bool*)> take) const {
  if (statement_memory_ == nullptr) return hold_statement([&] { run(pattern, take); });
  RowReceiver receiver(take);
  ParamListInfo parameters = table_->query()->prepared().values().parameters();
  ParamExternData& last = parameters->params[parameters->numParams - 1];
  const ParamExternData unset = std::exchange(last, {pattern, false, 0, BYTEAOID});
  const InContext in_statement(statement_memory_);
  guarded([&] {
    if (statement_ == nullptr) {
      statement_ = start_statement(plan_, table_->query()->prepared().source(), parameters);
    } else {
      restart_statement(statement_);
    }
    run_statement(statement_, &receiver);
  });
  last = unset;
}

void OrderedPlan::hold_statement(FunctionRef<void()> work) const {
  const Scratch memory;
  statement_memory_ = memory;
  std::exception_ptr start_over;
  try {
    work();
  } catch (const engine::StartOver&) {
    // A retry does not abort the transaction, so the statement has to be ended before the exception
    // goes on.
    start_over = std::current_exception();
  }
  statement_memory_ = nullptr;
  if (statement_ != nullptr) guarded([&] { end_statement(std::exchange(statement_, nullptr)); });
  if (start_over) std::rethrow_exception(start_over);
}

bool uses_an_index(const PlannedStmt& plan) {
  return any_node(plan.planTree, [](const Plan* node) {
    return IsA(node, IndexScan) || IsA(node, IndexOnlyScan) || IsA(node, BitmapHeapScan) ||
           IsA(node, TidScan) || is_nearest_scan(node);
  });
}

}  // namespace pgp::pg
