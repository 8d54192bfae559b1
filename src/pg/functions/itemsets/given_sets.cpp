#include "pg/functions/itemsets/given_sets.h"

#include <algorithm>
#include <cmath>

#include "core/exec/loops.h"
#include "core/exec/sort.h"
#include "pg/types/numbers.h"

namespace pgp::pg {

itemsets::Lists sets_of(Call& call, const GivenPatterns& given, size_t first, size_t step) {
  itemsets::Lists sets;
  for (size_t i = first; i < given.size(); i += step) {
    call.check();
    append_in_chunks(call, sets.values, given[i]);
    const std::span set(sets.values.data() + sets.starts.back(), sets.values.end());
    sort_any(call, set);
    sets.values.resize(sets.starts.back() + (std::unique(set.begin(), set.end()) - set.begin()));
    sets.end_list();
  }
  return sets;
}

void check_rule_columns(const TableExpr& rules, RuleColumns columns) {
  const bool has_score = columns == RuleColumns::kSidesAndScore;
  if (rules.columns().size() != (has_score ? 3 : 2)) {
    throw rules.wrong_column_count(has_score ? "(antecedent[], consequent, score)"
                                             : "(antecedent[], consequent)");
  }
  if (!rules.columns()[0].type.element()) {
    throw rules.wrong_column_type(0, "an array", "Build one with ARRAY[...] or array_agg.");
  }
  if (!has_score) return;
  const std::optional<NumberColumn> score = NumberColumn::of(rules.columns()[2].type);
  if (!score || !score->is_scalar()) {
    throw rules.wrong_column_type(2, "a number", "Select a score, such as the rule's confidence.");
  }
}

GivenRules read_rules(SqlCall& call, const TableExpr& rules, const Dictionary& table) {
  const std::vector<Column>& columns = rules.columns();
  const std::optional<NumberColumn> score =
      columns.size() > 2 ? NumberColumn::of(columns[2].type) : std::nullopt;
  const size_t array_sides = columns[1].type.element() ? 2 : 1;
  Buffer<double> scores;
  const auto admits = [&](const Datum* values, const bool* nulls, uint64_t row) {
    bool has_null_item = false;
    bool has_empty_side = false;
    for (size_t side = 0; side < array_sides; ++side) {
      const ArrayView items(values[side]);
      has_null_item = has_null_item || items.has_nulls();
      has_empty_side = has_empty_side || items.size() == 0;
    }
    if (!score) {
      if (has_null_item) throw null_in_rule(rules, row);
      if (!has_empty_side) return true;
      throw bad_rule(rules, row, "has an empty side",
                     "To count a set by itself, use count_itemsets.");
    }
    if (nulls[2] || has_null_item) {
      call.skip_rows(nulls[2] ? "a NULL score" : "a NULL item", 1);
      return false;
    }
    // Adding zero makes -0 the same as 0.
    scores.push_back(score->number(values[2]) + 0.0);
    if (!std::isnan(scores.back())) return true;
    throw bad_rule(rules, row, "has the score NaN",
                   "Leave such rules out, with WHERE score <> 'NaN'.");
  };
  GivenPatterns given = read_rule_sides(call, rules, table, admits);
  itemsets::Lists antecedents = sets_of(call, given, 0, 2);
  itemsets::Lists consequents = sets_of(call, given, 1, 2);
  // What a scored rule recommends need not be in any basket.
  notice_absent(call, Family::kItemsets, given, score ? antecedents.values : given.codes,
                rules.argument(), score ? "baskets_expr" : "table_expr");
  return {std::move(given.dictionary), std::move(given.in_table), std::move(antecedents),
          std::move(consequents), std::move(scores)};
}

}  // namespace pgp::pg
