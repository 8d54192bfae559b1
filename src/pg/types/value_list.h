#pragma once

#include <string_view>

#include "core/memory/buffer.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

// Values of one type, copied out of PostgreSQL's memory so that they can outlive a call.
class ValueList {
 public:
  ValueList() = default;
  explicit ValueList(const ValueType& type) : type_(type) {}

  const ValueType& type() const { return type_; }
  size_t size() const { return words().size(); }
  // Of the values that were added.
  size_t bytes() const { return words_.size() * sizeof(Datum) + heap_.size(); }

  void push_back(Datum value) {
    if (type_.storage.by_value) {
      words_.push_back(value);
    } else {
      push_image(image_of(value));
    }
  }
  void push_image(std::string_view image) {
    words_.push_back(type_.storage.append_image(heap_, image));
  }

  // Valid until the next value is added.
  Datum operator[](size_t index) const {
    const Datum word = words()[index];
    return type_.storage.by_value ? word : PointerGetDatum(&heap()[word]);
  }

  std::string_view image_of(Datum value) const { return type_.storage.image_of(value); }

  template <class Archive>
  void save(Archive& archive) const {
    archive.put(type_);
    archive.put_array(words());
    archive.put_array(heap());
  }
  // The values stay in the archive, and no more can be added.
  template <class Archive>
  void load(Archive& archive) {
    archive.get(type_);
    loaded_words_ = archive.template view_array<Datum>();
    loaded_heap_ = archive.template view_array<char>();
  }

 private:
  std::span<const Datum> words() const { return words_.empty() ? loaded_words_ : words_; }
  std::span<const char> heap() const { return words_.empty() ? loaded_heap_ : heap_; }

  ValueType type_;
  Buffer<Datum> words_;  // each value, or its offset in the heap
  Buffer<char> heap_;
  std::span<const Datum> loaded_words_;
  std::span<const char> loaded_heap_;
};

}  // namespace pgp::pg
