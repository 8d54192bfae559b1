#include "pg/functions/mining/given_patterns.h"

#include "core/exec/loops.h"
#include "pg/functions/mining/item_remarks.h"

namespace pgp::pg {
namespace {

ValueType element_type(const TableExpr& patterns) {
  if (patterns.columns().size() != 1) throw patterns.wrong_column_count("one array in each row");
  const auto element = patterns.columns()[0].type.element();
  if (!element) {
    throw patterns.wrong_column_type(0, "an array", "Build one with ARRAY[...] or array_agg.");
  }
  return *element;
}

class PatternSink : public RowSink {
 public:
  PatternSink(Call& call, const TableExpr& patterns)
      : elements(call, element_type(patterns)), patterns_(patterns) {}

  void row(const Datum* values, const bool* nulls) override {
    if (nulls[0]) return skip("a NULL array");
    if (elements.add_elements(values[0], numbers) > 0) {
      throw Error(ErrorCode::kBadValue,
                  concat("array ", ends.size() + 1, " of ", patterns_.argument(), " contains NULL"),
                  "Remove it with array_remove(..., NULL).");
    }
    ends.push_back(numbers.size());
  }

  Interner elements;
  Buffer<Code> numbers;
  Buffer<size_t> ends;

 private:
  const TableExpr& patterns_;
};

}  // namespace

void check_pattern_column(const TableExpr& patterns) { element_type(patterns); }

GivenPatterns read_patterns(SqlCall& call, Family family, const TableExpr& patterns,
                            const Dictionary& table) {
  PatternSink sink(call, patterns);
  call.read(patterns, sink);
  ValueList given(table.type());
  append_given(call, sink.elements.values(), patterns.argument(), given);
  GivenPatterns read =
      patterns_of(call, given, table, std::move(sink.numbers), std::move(sink.ends));
  notice_absent(call, family, read, read.codes, patterns.argument());
  return read;
}

void append_given(Call& call, const ValueList& values, std::string_view source, ValueList& given) {
  const ValueType& type = given.type();
  const TextCast text_of(values.type());
  const Scratch scratch;
  const InContext in_scratch(scratch);
  for (size_t i = 0; i < values.size(); ++i) {
    call.check();
    given.push_back(values.type().oid == type.oid
                        ? values[i]
                        : type.parse(text_of(values[i]), ErrorCode::kBadValue, source));
    scratch.reset();
  }
}

GivenPatterns patterns_of(Call& call, const ValueList& given, const Dictionary& table,
                          Buffer<Code> numbers, Buffer<size_t> ends) {
  const Buffer<Code> found = table.find(call, given);

  Interner spellings(call, table.type());
  Buffer<Code> given_codes(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    call.check();
    given_codes[i] = spellings.add(found[i] != kNoCode ? table.value(found[i]) : given[i]);
  }
  Buffer<Code> spelling_codes;
  Dictionary dictionary(call, spellings, spelling_codes);
  recode(call, given_codes, spelling_codes);
  recode(call, numbers, given_codes);

  Buffer<Code> in_table(dictionary.size());
  for (size_t i = 0; i < given.size(); ++i) {
    call.check();
    in_table[given_codes[i]] = found[i];
  }
  return {std::move(dictionary), std::move(in_table), std::move(numbers), std::move(ends)};
}

void notice_absent(SqlCall& call, Family family, const GivenPatterns& given,
                   std::span<const Code> named, std::string_view source, std::string_view input) {
  Buffer<bool> is_counted = filled_buffer(call, given.in_table.size(), false);
  size_t count = 0;
  Code first = kNoCode;
  for_each_chunk(call, named, [&](std::span<const Code> piece) {
    for (const Code code : piece) {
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
