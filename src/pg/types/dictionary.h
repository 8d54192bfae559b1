// From values to codes, in two steps: an Interner numbers the values of every row as they come, and
// a Dictionary puts them in order once, after the read.
#pragma once

#include <functional>
#include <span>

#include "core/exec/call.h"
#include "pg/types/value_type.h"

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

// A column's distinct values in their type's sort order; a value's position is its Code. Of equal
// values it holds the one with the bytewise smallest text. A cached input may hold a dictionary.
class Dictionary {
 public:
  Dictionary() = default;
  // Sets `codes` to the Code of each of the values `seen`. The type needs an equality.
  Dictionary(Call& call, const ValueList& seen, Buffer<Code>& codes);

  const ValueType& type() const { return values_.type(); }
  size_t size() const { return values_.size(); }
  const ValueList& values() const { return values_; }
  Datum value(Code code) const { return values_[code]; }

  // The Code of each of `values`, which are of this type; kNoCode for one that is absent.
  Buffer<Code> find(Call& call, const ValueList& values) const;
  // The same for the items in the argument `source`. Throws 22023 if the type cannot read one.
  Buffer<Code> find(Call& call, std::span<const std::string> texts, std::string_view source) const;

  template <class Archive>
  void save(Archive& archive) const {
    archive.put(values_);
  }
  template <class Archive>
  void load(Archive& archive) {
    archive.get(values_);
  }

 private:
  ValueList values_;
};

// Throws 22023, naming `source`, if the type cannot read one of the texts.
ValueList parse_values(Call& call, const ValueType& type, std::span<const std::string> texts,
                       std::string_view source);

// For keys whose order and text do not matter, such as baskets. Returns how many groups there
// are. If some of the values share one, sets `groups` to the group of each.
size_t group_equal(Call& call, const ValueList& values, Buffer<Code>& groups);

bool any_value(Call& call, const ValueList& values, bool (*passes)(Datum));

// Replaces each number by codes[number], on threads.
void recode(Call& call, std::span<Code> numbers, std::span<const Code> codes);

}  // namespace pgp::pg
