#include "pg/planner/distance_terms.h"

#include <bit>

#include "core/base/bisect.h"

extern "C" {
#include "access/stratnum.h"
#include "optimizer/clauses.h"
#include "optimizer/paths.h"
#include "parser/parse_coerce.h"
#include "utils/float.h"
}

namespace pgp::pg {
namespace {

// The comparisons are the B-tree's strategies, from 1 to 5, with the term on the left.
enum Operation { kAdd = BTMaxStrategyNumber + 1, kSubtract, kSubtractFrom, kMultiply, kDivide };

constexpr Oid kFloatOperators = 1970;  // the B-tree's family float_ops
constexpr size_t kMostOperations = 8;  // in one term

Node* as_float8(Node* operand) {
  if (exprType(operand) == FLOAT8OID) return operand;
  return eval_const_expressions(
      nullptr, as_node(makeFuncExpr(F_FLOAT8_FLOAT4, FLOAT8OID, list_of(operand), InvalidOid,
                                    InvalidOid, COERCE_IMPLICIT_CAST)));
}

void append(DistanceTerm& term, int operation, Node* operand) {
  term.formula = {lappend_int(term.formula.operations, operation),
                  lappend(term.formula.operands, as_float8(operand))};
}

DistanceTerm bare_distance(IndexOptInfo* index, const OpExpr& call) {
  if (get_op_opfamily_sortfamily(call.opno, index->opfamily[0]) == InvalidOid) return {};
  auto* distance = copy_of(&call);
  const std::span<Node*> sides = members_of(distance->args);
  if (!match_index_to_operand(sides[0], 0, index) && get_commutator(call.opno) == call.opno)
    std::swap(sides[0], sides[1]);
  const bool fits = match_index_to_operand(sides[0], 0, index) && is_fixed_for_scan(sides[1]);
  return {fits ? distance : nullptr};
}

// The term on one side of `call`, and a fixed value on the other.
struct Sides {
  DistanceTerm term;
  Node* other = nullptr;
  bool term_is_left = true;
};

Sides sides_of(IndexOptInfo* index, const OpExpr& call) {
  const std::span<Node*> sides = members_of(call.args);
  for (size_t side = 0; sides.size() == 2 && side < 2; ++side) {
    if (!is_fixed_for_scan(sides[1 - side])) continue;
    return {distance_term(index, sides[side]), sides[1 - side], side == 0};
  }
  return {};
}

// Doubles in their order, as integers without gaps.
uint64_t position_of(double value) {
  const auto bits = std::bit_cast<uint64_t>(value);
  return bits >> 63 != 0 ? ~bits : bits | uint64_t{1} << 63;
}

double value_at(uint64_t position) {
  return std::bit_cast<double>(position >> 63 != 0 ? position ^ uint64_t{1} << 63 : ~position);
}

// One condition, with the values of its operands.
struct Condition {
  // Negative, zero or positive as the term is less than, equal to or greater than the value.
  int compare(double distance) const {
    for (size_t i = 0; i < count; ++i) {
      const auto [operation, value] = steps[i];
      distance = operation == kAdd            ? distance + value
                 : operation == kSubtract     ? distance - value
                 : operation == kSubtractFrom ? value - distance
                 : operation == kMultiply     ? distance * value
                                              : distance / value;
    }
    return float8_cmp_internal(distance, limit);
  }

  bool accepts(int order) const {
    return order < 0   ? strategy <= BTLessEqualStrategyNumber
           : order > 0 ? strategy >= BTGreaterEqualStrategyNumber
                       : strategy != BTLessStrategyNumber && strategy != BTGreaterStrategyNumber;
  }

  // Rounding keeps the term monotone, so the exact ends can be found by bisection.
  void narrow(DistanceRange& range) const {
    range.has_nan = range.has_nan && accepts(compare(NAN));
    int sign = 1;
    for (const auto& [operation, value] : std::span(steps).first(count)) {
      if (!std::isfinite(value)) return;
      if (operation == kSubtractFrom || (operation >= kMultiply && value < 0)) sign = -sign;
    }
    // The first distance whose term is on this side of the value, or beyond it.
    const auto first = [&](int side) {
      return bisect(position_of(-HUGE_VAL), position_of(HUGE_VAL) + 1,
                    [&](uint64_t at) { return sign * compare(value_at(at)) >= side; });
    };
    const uint64_t begin = first(accepts(-sign) ? -1 : accepts(0) ? 0 : 1);
    const uint64_t end = first(accepts(sign) ? 2 : accepts(0) ? 1 : 0);
    range.low = std::max(range.low, begin < end ? value_at(begin) : HUGE_VAL);
    range.high = std::min(range.high, begin < end ? value_at(end - 1) : -HUGE_VAL);
  }

  std::array<std::pair<int, double>, kMostOperations> steps{};
  size_t count = 0;
  int strategy = 0;
  double limit = 0;
};

}  // namespace

bool is_fixed_for_scan(Node* expression) {
  return !contain_var_clause(expression) && !contain_volatile_functions(expression) &&
         !contain_agg_clause(expression) && !contain_window_function(expression);
}

DistanceTerm distance_term(IndexOptInfo* index, Node* expression) {
  if (!IsA(expression, OpExpr) || exprType(expression) != FLOAT8OID) return {};
  const OpExpr& call = *castNode(OpExpr, expression);
  const Oid function = get_opcode(call.opno);
  const auto is_any = [&](auto... functions) { return ((function == Oid(functions)) || ...); };
  const bool adds = is_any(F_FLOAT8PL, F_FLOAT84PL, F_FLOAT48PL);
  const bool subtracts = is_any(F_FLOAT8MI, F_FLOAT84MI, F_FLOAT48MI);
  const bool divides = is_any(F_FLOAT8DIV, F_FLOAT84DIV);
  Sides sides;
  if (function == F_FLOAT8UM) {
    sides = {distance_term(index, members_of(call.args)[0]),
             as_node(makeConst(FLOAT8OID, -1, InvalidOid, sizeof(double), Float8GetDatum(-1), false,
                               true))};
  } else if (adds || subtracts || divides || is_any(F_FLOAT8MUL, F_FLOAT84MUL, F_FLOAT48MUL)) {
    sides = sides_of(index, call);
  } else {
    return bare_distance(index, call);
  }
  DistanceTerm& term = sides.term;
  if (term.distance == nullptr || list_length(term.formula.operations) == kMostOperations)
    return {};
  if (adds || subtracts) {
    append(term, adds ? kAdd : sides.term_is_left ? kSubtract : kSubtractFrom, sides.other);
    term.rises = term.rises == (adds || sides.term_is_left);
    return term;
  }
  // The sign of a factor must be known when the order is planned.
  append(term, divides ? kDivide : kMultiply, sides.other);
  const auto* factor = static_cast<Const*>(llast(term.formula.operands));
  if (!IsA(factor, Const) || factor->constisnull || (divides && !sides.term_is_left)) return {};
  const double value = DatumGetFloat8(factor->constvalue);
  term.rises = term.rises == (value > 0);
  return std::isnormal(value) ? term : DistanceTerm{};
}

DistanceTerm distance_condition(IndexOptInfo* index, Node* condition) {
  if (!IsA(condition, OpExpr)) return {};
  int strategy = get_op_opfamily_strategy(castNode(OpExpr, condition)->opno, kFloatOperators);
  if (strategy == 0) return {};
  auto [term, value, term_is_left] = sides_of(index, *castNode(OpExpr, condition));
  if (term.distance == nullptr) return {};
  if (!term_is_left) strategy = BTMaxStrategyNumber + 1 - strategy;
  append(term, strategy, value);
  term.is_radius =
      strategy == BTEqualStrategyNumber || term.rises == (strategy < BTEqualStrategyNumber);
  return term;
}

DistanceRange range_of(const List* operations, FunctionRef<std::optional<double>(int)> value_of) {
  DistanceRange range{.has_null = operations == NIL};
  Condition condition;
  for (int i = 0; i < list_length(operations); ++i) {
    const std::optional<double> value = value_of(i);
    if (!value) return {HUGE_VAL, -HUGE_VAL, false, false};
    const int operation = list_nth_int(operations, i);
    if (operation >= kAdd) {
      condition.steps[condition.count++] = {operation, *value};
      continue;
    }
    condition.strategy = operation;
    condition.limit = *value;
    std::exchange(condition, {}).narrow(range);
  }
  return range;
}

}  // namespace pgp::pg
