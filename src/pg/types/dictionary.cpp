#include "pg/types/dictionary.h"

#include <algorithm>

#include "core/base/bisect.h"
#include "core/exec/loops.h"
#include "pg/base/scratch.h"
#include "pg/types/value_order.h"

namespace pgp::pg {
namespace {

// The direct table may be this much longer than the values seen, plus a fixed allowance.
constexpr size_t kDirectSparseness = 8;
constexpr size_t kDirectAllowance = 4096;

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
  for_each_in_scratch(call, values.size(), [&](Code number) {
    Code& member = members[groups[number]];
    if (member != number && text_of(values[number]) < text_of(values[member])) member = number;
  });
}

void reorder_by_text(Call& call, const ValueList& values, std::span<Code> groups,
                     Buffer<Code>& members) {
  const TextCast text_of(values.type());
  ValueList texts(bytewise_text());
  for_each_in_scratch(call, members.size(),
                      [&](size_t i) { texts.push_image(text_of(values[members[i]])); });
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

Interner::Interner(std::function<void()> check, const ValueType& type)
    : check_(std::move(check)),
      values_(type),
      word_mask_(type.storage.by_value ? UINT64_MAX >> (64 - 8 * type.storage.length) : 0),
      slots_(16, Slot{0, kNoCode}) {}

void Interner::add_elements(const ArrayView& elements, Buffer<Code>& numbers) {
  const Storage& storage = values_.type().storage;
  if (storage.by_value && storage.length == sizeof(uint32_t) && !elements.has_nulls()) {
    Code* out = numbers.extend(elements.size());
    const char* data = elements.data();
    for (size_t i = 0, count = elements.size(); i < count; ++i) {
      if (i % 4096 == 4095) check_();
      out[i] = add_word(load_unaligned<uint32_t>(data + i * sizeof(uint32_t)));
    }
    return;
  }
  size_t seen = 0;
  elements.for_each(storage, [&](Datum element, bool is_null) {
    if (!is_null) numbers.push_back(add(element));
    if (++seen % 4096 == 0) check_();
  });
}

template <class T>
void Interner::fill(std::span<T> values, T value) const {
  constexpr size_t kChunk = size_t{1} << 20;
  for (size_t done = 0; done < values.size(); done += kChunk) {
    if (done > 0) check_();
    std::fill_n(&values[done], std::min(kChunk, values.size() - done), value);
  }
}

template <class Matches>
Interner::Slot& Interner::find_slot(uint32_t hash, const Matches& matches) {
  if (2 * hashed_ >= slots_.size()) grow_slots();
  const size_t mask = slots_.size() - 1;
  for (size_t i = hash & mask;; i = (i + 1) & mask) {
    Slot& slot = slots_[i];
    if (slot.number == kNoCode || (slot.hash == hash && matches(values_[slot.number]))) return slot;
  }
}

Code Interner::add_new_word(uint64_t word) {
  const bool is_small =
      word < std::max(direct_.size(), kDirectAllowance + kDirectSparseness * size());
  const uint32_t hash = hash_word(word) >> 32;
  // A word may have been hashed before the direct table reached it.
  Slot* slot = is_small && hashed_ == 0
                   ? nullptr
                   : &find_slot(hash, [&](Datum value) { return (value & word_mask_) == word; });
  Code number = slot != nullptr ? slot->number : kNoCode;
  if (number == kNoCode) {
    number = next_number();
    values_.push_back(canonical(word));
    if (!is_small) {
      *slot = {hash, number};
      ++hashed_;
    }
  }
  if (is_small) {
    if (word >= direct_.size()) {
      const size_t added = word + 1 - direct_.size();
      fill(std::span(direct_.extend(added), added), kNoCode);
    }
    direct_[word] = number;
  }
  return number;
}

Code Interner::add_image(std::string_view image) {
  // Callers count values between their checks, and a long one is worth many.
  if (image.size() > 1024) check_();
  const auto hash = static_cast<uint32_t>(pgp::hash_bytes(image));
  Slot& slot =
      find_slot(hash, [&](Datum value) { return same_bytes(values_.image_of(value), image); });
  if (slot.number == kNoCode) {
    slot = {hash, next_number()};
    values_.push_image(image);
    ++hashed_;
  }
  return slot.number;
}

Code Interner::next_number() const {
  constexpr size_t kMostValues = size_t{1} << 31;
  if (size() == kMostValues) {
    throw Error(ErrorCode::kLimitExceeded,
                concat("a column has more than ", kMostValues, " distinct values"),
                "Split the input.");
  }
  return size();
}

void Interner::grow_slots() {
  Buffer<Slot> grown(2 * slots_.size());
  fill(std::span(grown), Slot{0, kNoCode});
  const size_t mask = grown.size() - 1;
  for (size_t from = 0; from < slots_.size(); ++from) {
    if (from % 65536 == 0) check_();
    if (slots_[from].number == kNoCode) continue;
    size_t to = slots_[from].hash & mask;
    while (grown[to].number != kNoCode) to = (to + 1) & mask;
    grown[to] = slots_[from];
  }
  slots_ = std::move(grown);
}

Dictionary::Dictionary(Call& call, const ValueList& seen, Buffer<Code>& codes)
    : values_(readable_type(seen)) {
  Buffer<Code> members = group_in_order(call, seen, codes);
  if (members.size() < seen.size()) prefer_smallest_texts(call, seen, codes, members);
  if (!has_sort_order(type())) reorder_by_text(call, seen, codes, members);
  for (size_t i = 0; i < members.size(); ++i) {
    call.check();
    seen.prefetch_ahead(members, i);
    values_.push_back(seen[members[i]]);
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
  for_each_in_scratch(call, texts.size(), [&](size_t i) {
    values.push_back(type.parse(texts[i], ErrorCode::kInvalidArgument, source));
  });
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
