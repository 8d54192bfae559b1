#include "pg/types/dictionary.h"

#include <algorithm>

#include "core/base/bisect.h"
#include "core/exec/loops.h"
#include "pg/base/scratch.h"
#include "pg/types/value_order.h"

namespace pgp::pg {
namespace {

// Sets each value's group, numbered in ValueOrder, and returns the first member of each.
Buffer<Code> group_in_order(Call& call, const ValueList& values, Buffer<Code>& groups) {
  const ValueOrder order(values.type());
  const bool all_differ = equality_is_bitwise(values.type());
  groups.resize(values.size());
  Buffer<Code> members;
  for (const Code number : order.sort(call, values)) {
    call.check();
    Code group = members.size();
    // Groups that merely tie with this value, by their hash, are passed over.
    for (Code earlier = group; !all_differ && earlier-- > 0;) {
      const Datum member = values[members[earlier]];
      if (order.compare(member, values[number]) != 0) break;
      if (order.equal(member, values[number])) group = earlier;
    }
    if (group == members.size()) members.push_back(number);
    groups[number] = group;
  }
  return members;
}

void prefer_smallest_texts(Call& call, const ValueList& values, std::span<const Code> groups,
                           std::span<Code> members) {
  const TextCast text_of(values.type());
  const Scratch scratch;
  const InContext in_scratch(scratch);
  for (Code number = 0; number < values.size(); ++number) {
    call.check();
    Code& member = members[groups[number]];
    if (member != number && text_of(values[number]) < text_of(values[member])) member = number;
    scratch.reset();
  }
}

void reorder_by_text(Call& call, const ValueList& values, std::span<Code> groups,
                     Buffer<Code>& members) {
  const TextCast text_of(values.type());
  ValueList texts(bytewise_text());
  {
    const Scratch scratch;
    const InContext in_scratch(scratch);
    for (const Code member : members) {
      call.check();
      texts.push_image(text_of(values[member]));
      scratch.reset();
    }
  }
  Buffer<Code> new_groups(members.size());
  Buffer<Code> new_members;
  for (const Code group : ValueOrder(texts.type()).sort(call, texts)) {
    call.check();
    new_groups[group] = new_members.size();
    new_members.push_back(members[group]);
  }
  recode(call, groups, new_groups);
  members = std::move(new_members);
}

// A type that can read the texts of `values`. If there is no row value to learn the fields from,
// no text can name one either.
ValueType readable_type(const ValueList& values) {
  if (values.type().oid != RECORDOID) return values.type();
  return values.size() > 0 ? values.type().with_fields_of(values[0]) : bytewise_text();
}

}  // namespace

Dictionary::Dictionary(Call& call, const ValueList& seen, Buffer<Code>& codes)
    : values_(readable_type(seen)) {
  Buffer<Code> members = group_in_order(call, seen, codes);
  if (members.size() < seen.size()) prefer_smallest_texts(call, seen, codes, members);
  if (!has_sort_order(type())) reorder_by_text(call, seen, codes, members);
  for (const Code member : members) {
    call.check();
    values_.push_back(seen[member]);
  }
}

Buffer<Code> Dictionary::find(Call& call, const ValueList& values) const {
  const ValueOrder order(type());
  // Without a sort order the codes follow the text, which says nothing about equality.
  const Buffer<Code> by_hash = has_sort_order(type()) ? Buffer<Code>() : order.sort(call, values_);
  const auto code_at = [&](size_t position) -> Code {
    return by_hash.empty() ? position : by_hash[position];
  };

  Buffer<Code> codes = filled_buffer(call, values.size(), kNoCode);
  for (size_t i = 0; i < values.size(); ++i) {
    call.check();
    const auto compare_at = [&](size_t position) {
      return order.compare(value(code_at(position)), values[i]);
    };
    auto position = bisect<size_t>(0, size(), [&](size_t at) { return compare_at(at) >= 0; });
    for (; position < size() && compare_at(position) == 0; ++position) {
      if (order.equal(value(code_at(position)), values[i])) codes[i] = code_at(position);
    }
  }
  return codes;
}

Buffer<Code> Dictionary::find(Call& call, std::span<const std::string> texts,
                              std::string_view source) const {
  return find(call, parse_values(call, type(), texts, source));
}

ValueList parse_values(Call& call, const ValueType& type, std::span<const std::string> texts,
                       std::string_view source) {
  ValueList values(type);
  const Scratch scratch;
  const InContext in_scratch(scratch);
  for (const std::string& text : texts) {
    call.check();
    values.push_back(type.parse(text, ErrorCode::kInvalidArgument, source));
    scratch.reset();
  }
  return values;
}

size_t group_equal(Call& call, const ValueList& values, Buffer<Code>& groups) {
  const size_t count = equality_is_bitwise(values.type())
                           ? values.size()
                           : group_in_order(call, values, groups).size();
  if (count == values.size()) groups = {};
  return count;
}

bool any_value(Call& call, const ValueList& values, bool (*passes)(Datum)) {
  for (size_t i = 0; i < values.size(); ++i) {
    call.check();
    if (passes(values[i])) return true;
  }
  return false;
}

void recode(Call& call, std::span<Code> numbers, std::span<const Code> codes) {
  call.parallel_ranges(numbers.size(), 1 << 17, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) numbers[i] = codes[numbers[i]];
  });
}

}  // namespace pgp::pg
