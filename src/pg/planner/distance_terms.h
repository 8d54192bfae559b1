// Recognising an index's distance in a query's conditions and sort keys, also inside arithmetic
// such as 1 - d. Call these inside guarded().
#pragma once

#include "pg/index/scan_control.h"

namespace pgp::pg {

// Arithmetic on a distance, as a list of operations and a list of their operands. The operations of
// several conditions are joined end to end, since a comparison ends each.
struct Formula {
  List* operations = NIL;
  List* operands = NIL;  // expressions of type float8 that have one value for a whole scan
};

struct DistanceTerm {
  OpExpr* distance = nullptr;  // with the indexed value on the left; null if there is no such term
  bool rises = true;           // with the distance
  bool is_radius = false;      // the term is a condition that limits the distance from above
  Formula formula{};
};

// `expression` is a distance of the index, or something that only rises or only falls with one.
DistanceTerm distance_term(IndexOptInfo* index, Node* expression);
// `condition` compares such a term with a value.
DistanceTerm distance_condition(IndexOptInfo* index, Node* condition);

// Whether an expression has one value for a whole scan.
bool is_fixed_for_scan(Node* expression);

// The distances that pass the conditions. value_of(i) gives the i-th operand; nothing for NULL.
DistanceRange range_of(const List* operations, FunctionRef<std::optional<double>(int)> value_of);

}  // namespace pgp::pg
