#include "pg/functions/mining/given_patterns.h"

#include "core/exec/loops.h"
#include "pg/functions/mining/item_remarks.h"
#include "pg/reader/reader.h"

namespace pgp::pg {
namespace {

constexpr const char* kRemoveNulls = "Remove it with array_remove(..., NULL).";

// Appends `values` to `given`, whose type is the table's. Throws 22000 if that cannot read one.
void append_given(Call& call, const ValueList& values, std::string_view source, ValueList& given) {
  const ValueType& type = given.type();
  const TextCast text_of(values.type());
  for_each_in_scratch(call, values.size(), [&](size_t i) {
    given.push_back(values.type().oid == type.oid
                        ? values[i]
                        : type.parse(text_of(values[i]), ErrorCode::kBadValue, source));
  });
}

// A pattern for each run. In rules every other run is a consequent, whose values are listed apart,
// since the two sides may differ in type.
GivenPatterns patterns_of(Call& call, Decoded decoded, bool are_rules, std::string_view source,
                          const Dictionary& table) {
  ValueList given(table.type());
  append_given(call, decoded.values[engine::kItemList], source, given);
  const Code first_consequent = given.size();
  if (are_rules) append_given(call, decoded.values[engine::kOtherList], source, given);
  Buffer<Code>& numbers = decoded.slice.items;
  Buffer<size_t> ends;
  for (const engine::Run& run : decoded.slice.runs) {
    call.check();
    const size_t begin = ends.empty() ? 0 : ends.back();
    if (are_rules && ends.size() % 2 == 1) {
      for (Code& number : std::span(numbers).subspan(begin, run.items)) number += first_consequent;
    }
    ends.push_back(begin + run.items);
  }

  const Buffer<Code> found = table.find(call, given);

  Interner spellings(call, table.type());
  Buffer<Code> given_codes(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    call.check();
    given_codes[i] = spellings.add(found[i] != kNoCode ? table.value(found[i]) : given[i]);
  }
  Buffer<Code> spelling_codes;
  Dictionary dictionary(call, spellings.values(), spelling_codes);
  recode(call, given_codes, spelling_codes);
  recode(call, numbers, given_codes);

  Buffer<Code> in_table(dictionary.size());
  for (size_t i = 0; i < given.size(); ++i) {
    call.check();
    in_table[given_codes[i]] = found[i];
  }
  return {std::move(dictionary), std::move(in_table), std::move(numbers), std::move(ends)};
}

}  // namespace

void check_pattern_column(const TableExpr& patterns) {
  if (patterns.columns().size() != 1) throw patterns.wrong_column_count("one array in each row");
  if (patterns.columns()[0].type.element()) return;
  throw patterns.wrong_column_type(0, "an array", "Build one with ARRAY[...] or array_agg.");
}

GivenPatterns read_patterns(SqlCall& call, Family family, const TableExpr& patterns,
                            const Dictionary& table) {
  check_pattern_column(patterns);
  uint64_t arrays = 0;
  const auto admits = [&](const Datum* values, const bool* nulls) {
    if (nulls[0]) return true;
    ++arrays;
    if (!ArrayView(values[0]).has_nulls()) return true;
    throw Error(ErrorCode::kBadValue,
                concat("array ", arrays, " of ", patterns.argument(), " contains NULL"),
                kRemoveNulls);
  };
  GivenPatterns read =
      patterns_of(call, read_in_backend(call, patterns, {{Role::kItems, "a NULL array"}}, admits),
                  false, patterns.argument(), table);
  notice_absent(call, family, read, read.codes, patterns.argument());
  return read;
}

GivenPatterns read_stepped_patterns(
    SqlCall& call, const TableExpr& patterns, const Dictionary& table,
    FunctionRef<void(const ArrayView&, Datum, uint64_t)> take_steps) {
  uint64_t row = 0;
  Decoded decoded = read_in_backend(
      call, patterns, {{Role::kItems, "a NULL array"}, {Role::kUndecoded, "a NULL array"}},
      [&](const Datum* values, const bool* nulls) {
        ++row;
        if (nulls[0] || nulls[1]) return true;
        const ArrayView items(values[0]);
        if (items.has_nulls()) throw null_in_rule(patterns, row);
        take_steps(items, values[1], row);
        return true;
      });
  GivenPatterns read = patterns_of(call, std::move(decoded), false, patterns.argument(), table);
  notice_absent(call, Family::kItemsets, read, read.codes, patterns.argument());
  return read;
}

GivenPatterns read_rule_sides(SqlCall& call, const TableExpr& rules, const Dictionary& table,
                              FunctionRef<bool(const Datum*, const bool*, uint64_t)> admits) {
  uint64_t row = 0;
  Decoded decoded = read_in_backend(
      call, rules, {{Role::kItems, "a NULL side"}, {Role::kConsequent, "a NULL side"}},
      [&](const Datum* values, const bool* nulls) {
        ++row;
        return nulls[0] || nulls[1] || admits(values, nulls, row);
      });
  return patterns_of(call, std::move(decoded), true, rules.argument(), table);
}

Error bad_rule(const TableExpr& rules, uint64_t row, std::string_view fault, std::string hint) {
  return {ErrorCode::kBadValue, concat("row ", row, " of ", rules.argument(), " ", fault),
          std::move(hint)};
}

Error null_in_rule(const TableExpr& rules, uint64_t row) {
  return bad_rule(rules, row, "contains NULL", kRemoveNulls);
}

void notice_absent(SqlCall& call, Family family, const GivenPatterns& given,
                   std::span<const Code> named, std::string_view source, std::string_view input) {
  Buffer<bool> is_counted = filled_buffer(call, given.in_table.size(), false);
  size_t count = 0;
  Code first = kNoCode;
  for_each_chunk(call, named, [&](std::span<const Code> chunk) {
    for (const Code code : chunk) {
      if (given.in_table[code] != kNoCode || std::exchange(is_counted[code], true)) continue;
      ++count;
      first = std::min(first, code);
    }
  });
  if (count == 0) return;
  const TextCast text_of(given.dictionary.type());
  call.remark(
      absent_item_remark(family, source, text_of(given.dictionary.value(first)), count, input));
}

}  // namespace pgp::pg
