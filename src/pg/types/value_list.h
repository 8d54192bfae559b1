#pragma once

#include <string_view>

#include "core/memory/buffer.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

// Values of one type, copied out of PostgreSQL's memory so that they can outlive a call.
class ValueList {
 public:
  explicit ValueList(const ValueType& type) : type_(type) {}

  const ValueType& type() const { return type_; }
  size_t size() const { return words_.size(); }
  size_t bytes() const { return words_.bytes() + heap_.bytes(); }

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
    return type_.storage.by_value ? words_[index] : PointerGetDatum(&heap_[words_[index]]);
  }

  std::string_view image_of(Datum value) const { return type_.storage.image_of(value); }

 private:
  ValueType type_;
  Buffer<Datum> words_;  // each value, or its offset in the heap
  Buffer<char> heap_;
};

}  // namespace pgp::pg
