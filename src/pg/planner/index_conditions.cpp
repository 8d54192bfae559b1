#include "pg/planner/index_conditions.h"

#include "pg/planner/distance_terms.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
}

namespace pgp::pg {
namespace {

// `condition` as a scan key on the column, with the column on the left. Null if it cannot be one.
Node* scan_key_for(Node* condition, IndexOptInfo* index, int column) {
  const auto is_column = [&](void* operand) {
    return match_index_to_operand(static_cast<Node*>(operand), column, index);
  };
  const auto compares = [&](Oid comparison, Oid collation, const List* sides) {
    const Oid own = index->indexcollations[column];
    return list_length(sides) == 2 && op_in_opfamily(comparison, index->opfamily[column]) &&
           (own == InvalidOid || own == collation) && is_column(linitial(sides)) &&
           is_fixed_for_scan(members_of(sides)[1]);
  };
  const auto equals = [&](void* flag, bool value) {
    if (index->opcintype[column] != BOOLOID || !is_column(flag)) return static_cast<Node*>(nullptr);
    return as_node(make_opclause(BooleanEqualOperator, BOOLOID, false, static_cast<Expr*>(flag),
                                 reinterpret_cast<Expr*>(makeBoolConst(value, false)), InvalidOid,
                                 InvalidOid));
  };
  if (Node* key = equals(condition, true)) return key;
  if (is_notclause(condition)) return equals(get_notclausearg(condition), false);
  if (IsA(condition, BooleanTest)) {
    const BooleanTest& test = *castNode(BooleanTest, condition);
    const bool is_plain = test.booltesttype == IS_TRUE || test.booltesttype == IS_FALSE;
    return is_plain ? equals(test.arg, test.booltesttype == IS_TRUE) : nullptr;
  }
  if (IsA(condition, NullTest)) {
    const NullTest& test = *castNode(NullTest, condition);
    return !test.argisrow && is_column(test.arg) ? condition : nullptr;
  }
  if (IsA(condition, ScalarArrayOpExpr)) {
    const ScalarArrayOpExpr& list = *castNode(ScalarArrayOpExpr, condition);
    return list.useOr && compares(list.opno, list.inputcollid, list.args) ? condition : nullptr;
  }
  if (!IsA(condition, OpExpr) || list_length(castNode(OpExpr, condition)->args) != 2)
    return nullptr;
  const OpExpr& call = *castNode(OpExpr, condition);
  if (compares(call.opno, call.inputcollid, call.args)) return condition;
  const std::span<Expr*> sides = members_of<Expr>(call.args);
  const Oid commutator = get_commutator(call.opno);
  if (!compares(commutator, call.inputcollid, list_of(sides[1], sides[0]))) return nullptr;
  return as_node(
      make_opclause(commutator, BOOLOID, false, sides[1], sides[0], InvalidOid, call.inputcollid));
}

}  // namespace

List* index_conditions(PlannerInfo* root, IndexOptInfo* index) {
  List* found = NIL;
  for (int column = 1; column < index->nkeycolumns; ++column) {
    for (RestrictInfo* condition : members_of<RestrictInfo>(index->indrestrictinfo)) {
      if (condition->pseudoconstant || !restriction_is_securely_promotable(condition, index->rel))
        continue;
      Node* key = scan_key_for(as_node(condition->clause), index, column);
      if (key == nullptr) continue;
      IndexClause* clause = makeNode(IndexClause);
      clause->rinfo = condition;
      clause->indexquals =
          list_of(key == as_node(condition->clause)
                      ? condition
                      : make_simple_restrictinfo(root, reinterpret_cast<Expr*>(key)));
      clause->indexcol = static_cast<AttrNumber>(column);
      found = lappend(found, clause);
    }
  }
  return found;
}

}  // namespace pgp::pg
