#include "pg/functions/itemsets/given_sets.h"

#include <algorithm>
#include <cmath>

#include "core/exec/loops.h"
#include "core/exec/sort.h"
#include "pg/functions/match/numbers.h"

namespace pgp::pg {
namespace {

// The two sides may differ in type, so each numbers its values by itself.
struct Side {
  Side(Call& call, const ValueType& type)
      : is_array(type.element().has_value()), values(call, type.element().value_or(type)) {}

  bool is_array;
  Interner values;
};

// The sides of each rule become two patterns in a row.
class RuleSink : public RowSink {
 public:
  RuleSink(SqlCall& call, const TableExpr& rules)
      : call_(call),
        rules_(rules),
        antecedent_(call, rules.columns()[0].type),
        consequent_(call, rules.columns()[1].type) {
    if (rules.columns().size() > 2) score_ = NumberColumn::of(rules.columns()[2].type);
  }

  void row(const Datum* values, const bool* nulls) override {
    ++rows_;
    if (nulls[0] || nulls[1]) return skip("a NULL side");
    if (score_ && nulls[2]) return skip("a NULL score");
    if (ArrayView(values[0]).has_nulls() ||
        (consequent_.is_array && ArrayView(values[1]).has_nulls())) {
      if (score_) return skip("a NULL item");
      throw bad_row("contains NULL", "Remove it with array_remove(..., NULL).");
    }
    if (score_) {
      // Adding zero makes -0 the same as 0.
      scores_.push_back(score_->number(values[2]) + 0.0);
      if (std::isnan(scores_.back())) {
        throw bad_row("has the score NaN", "Leave such rules out, with WHERE score <> 'NaN'.");
      }
    }
    add(antecedent_, values[0]);
    add(consequent_, values[1]);
  }

  GivenRules finish(const Dictionary& table) {
    ValueList values(table.type());
    append_given(call_, antecedent_.values.values(), rules_.argument(), values);
    append_given(call_, consequent_.values.values(), rules_.argument(), values);
    for (size_t side = 1; side < ends_.size(); side += 2) {
      call_.check();
      for (size_t i = ends_[side - 1]; i < ends_[side]; ++i)
        numbers_[i] += antecedent_.values.size();
    }
    GivenPatterns given = patterns_of(call_, values, table, std::move(numbers_), std::move(ends_));
    itemsets::Lists antecedents = sets_of(call_, given, 0, 2);
    itemsets::Lists consequents = sets_of(call_, given, 1, 2);
    // What a scored rule recommends need not be in any basket.
    notice_absent(call_, Family::kItemsets, given, score_ ? antecedents.values : given.codes,
                  rules_.argument(), score_ ? "baskets_expr" : "table_expr");
    return {std::move(given.dictionary), std::move(given.in_table), std::move(antecedents),
            std::move(consequents), std::move(scores_)};
  }

 private:
  Error bad_row(std::string_view fault, std::string hint) const {
    return {ErrorCode::kBadValue, concat("row ", rows_, " of ", rules_.argument(), " ", fault),
            std::move(hint)};
  }

  void add(Side& side, Datum value) {
    const size_t before = numbers_.size();
    if (side.is_array) {
      side.values.add_elements(value, numbers_);
    } else {
      numbers_.push_back(side.values.add(value));
    }
    if (!score_ && numbers_.size() == before) {
      throw bad_row("has an empty side", "To count a set by itself, use count_itemsets.");
    }
    ends_.push_back(numbers_.size());
  }

  SqlCall& call_;
  const TableExpr& rules_;
  Side antecedent_;
  Side consequent_;
  std::optional<NumberColumn> score_;
  uint64_t rows_ = 0;
  Buffer<Code> numbers_;
  Buffer<size_t> ends_;
  Buffer<double> scores_;
};

}  // namespace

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
  RuleSink sink(call, rules);
  call.read(rules, sink);
  return sink.finish(table);
}

}  // namespace pgp::pg
