// The first step from values to codes, taken for every row.
#pragma once

#include <functional>

#include "core/exec/call.h"
#include "pg/types/value_list.h"

namespace pgp::pg {

// Numbers values in order of first appearance, by their bytes alone. Equal values with other bytes
// (1.0 and 1.00) get two numbers, which a Dictionary or group_equal() merges after the read.
class Interner {
 public:
  // `check` is called now and then during long work, and throws to end it.
  Interner(std::function<void()> check, const ValueType& type);
  Interner(Call& call, const ValueType& type) : Interner([&call] { call.check(); }, type) {}

  Code add(Datum value) {
    if (!values_.type().storage.by_value) return add_image(values_.image_of(value));
    return add_word(value & word_mask_);
  }

  // For a type that is passed by reference.
  Code add_image(std::string_view image);

  // Appends the number of each element that is not NULL, for an array of this type.
  void add_elements(const ArrayView& elements, Buffer<Code>& numbers);

  // The Datum that values() would hold: one that is passed by value has its sign extended.
  Datum canonical(Datum value) const {
    const Storage& storage = values_.type().storage;
    const int spare_bits = storage.by_value ? 64 - 8 * storage.length : 0;
    return static_cast<int64_t>(value << spare_bits) >> spare_bits;
  }
  size_t size() const { return values_.size(); }
  const ValueList& values() const { return values_; }
  ValueList take_values() && { return std::move(values_); }

 private:
  struct Slot {
    uint32_t hash;
    Code number;
  };

  Code add_word(uint64_t word) {
    if (word < direct_.size() && direct_[word] != kNoCode) [[likely]] {
      return direct_[word];
    }
    return add_new_word(word);
  }
  Code add_new_word(uint64_t word);
  template <class Matches>
  Slot& find_slot(uint32_t hash, const Matches& matches);
  Code next_number() const;
  void grow_slots();

  template <class T>
  void fill(std::span<T> values, T value) const;

  std::function<void()> check_;
  ValueList values_;
  uint64_t word_mask_;
  // Small words, which most ids and items are, index this table. The rest are hashed.
  Buffer<Code> direct_;
  Buffer<Slot> slots_;
  size_t hashed_ = 0;
};

}  // namespace pgp::pg
