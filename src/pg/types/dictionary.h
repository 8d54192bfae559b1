// The second step from values to codes, taken once after the read.
#pragma once

#include <span>

#include "pg/types/interner.h"

namespace pgp::pg {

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
