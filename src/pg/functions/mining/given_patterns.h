// The itemsets, episodes or rules that a counting function is asked about.
#pragma once

#include <span>
#include <string>

#include "pg/call/sql_call.h"
#include "pg/functions/mining/pattern_rows.h"
#include "pg/types/dictionary.h"

namespace pgp::pg {

// Given patterns may name values that the table does not have, so they come with a dictionary of
// their own.
struct GivenPatterns {
  size_t size() const { return ends.size(); }
  // In codes of `dictionary`, as given.
  std::span<const Code> operator[](size_t index) const {
    const size_t begin = index == 0 ? 0 : ends[index - 1];
    return {codes.data() + begin, ends[index] - begin};
  }

  // Of the table's type, and spelled as in the table where the table has the value.
  Dictionary dictionary;
  // For each of its codes, the code in the table's dictionary, or kNoCode.
  Buffer<Code> in_table;
  Buffer<Code> codes;
  Buffer<size_t> ends;
};

// Throws 42804 unless `patterns` has just one column, an array.
void check_pattern_column(const TableExpr& patterns);

// Keeps the order of the rows and leaves out NULL arrays. Throws 22000 for a NULL element and for
// one that the table's type cannot read, and sends notice_absent() for those that the table lacks.
GivenPatterns read_patterns(SqlCall& call, Family family, const TableExpr& patterns,
                            const Dictionary& table);

// The same for (items[], steps[]). Calls take_steps(the items, the steps, the row's number) for
// each row that is kept.
GivenPatterns read_stepped_patterns(
    SqlCall& call, const TableExpr& patterns, const Dictionary& table,
    FunctionRef<void(const ArrayView&, Datum, uint64_t)> take_steps);

// Reads (antecedent[], consequent, ...) as two patterns for each rule. Leaves out the rows with a
// NULL side, and those that admits(values, nulls, the row's number) does not.
GivenPatterns read_rule_sides(SqlCall& call, const TableExpr& rules, const Dictionary& table,
                              FunctionRef<bool(const Datum*, const bool*, uint64_t)> admits);
// 22000 for a row of `rules`. `fault` completes "row 1 of rules_expr ...".
Error bad_rule(const TableExpr& rules, uint64_t row, std::string_view fault, std::string hint);
Error null_in_rule(const TableExpr& rules, uint64_t row);

// A NOTICE if `input` lacks any of the `named` codes of `given`, which came in `source`.
void notice_absent(SqlCall& call, Family family, const GivenPatterns& given,
                   std::span<const Code> named, std::string_view source,
                   std::string_view input = "table_expr");

}  // namespace pgp::pg
