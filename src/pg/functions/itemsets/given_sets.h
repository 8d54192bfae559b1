// The itemsets and the rules that a caller gives in a table expression.
#pragma once

#include "core/itemsets/baskets.h"
#include "pg/functions/mining/given_patterns.h"

namespace pgp::pg {

// Every `step`-th pattern from `first` on, sorted and without repeats.
itemsets::Lists sets_of(Call& call, const GivenPatterns& given, size_t first = 0, size_t step = 1);

// (antecedent[], consequent), or those and a score. The consequent is an item or an array.
enum class RuleColumns { kSides, kSidesAndScore };

// In the order given. The dictionary and `in_table` are as in GivenPatterns.
struct GivenRules {
  Dictionary dictionary;
  Buffer<Code> in_table;
  itemsets::Lists antecedents;
  itemsets::Lists consequents;
  Buffer<double> scores;
};

// Throws 42804 unless `rules` has those columns.
void check_rule_columns(const TableExpr& rules, RuleColumns columns);

// Leaves out the rows with a NULL. Throws 22000 for a NaN score, for an item that the table's type
// cannot read, and in a rule without a score for an empty side or a NULL element.
GivenRules read_rules(SqlCall& call, const TableExpr& rules, const Dictionary& table);

}  // namespace pgp::pg
