#include "pg/types/interner.h"

#include <algorithm>

namespace pgp::pg {
namespace {

// The direct table may be this much longer than the values seen, plus a fixed allowance.
constexpr size_t kDirectSparseness = 8;
constexpr size_t kDirectAllowance = 4096;

uint32_t hash_word(uint64_t word) {
  word *= 0x9e3779b97f4a7c15;
  return ((word ^ word >> 32) * 0xd6e8feb86659fd93) >> 32;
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
  const uint32_t hash = hash_word(word);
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
  const auto hash = static_cast<uint32_t>(std::hash<std::string_view>()(image));
  Slot& slot = find_slot(hash, [&](Datum value) { return values_.image_of(value) == image; });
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

}  // namespace pgp::pg
