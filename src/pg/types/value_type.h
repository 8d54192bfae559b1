// The type of a column or of an array's elements, and lists of values of one type.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/prefetch.h"
#include "core/memory/buffer.h"
#include "pg/types/array_view.h"

namespace pgp::pg {

// Plain data, so that a cached input may hold it.
struct ValueType {
  // A domain counts as its base type.
  static ValueType of(Oid type, Oid collation);

  // The type of the elements, if this is an array type.
  std::optional<ValueType> element() const;
  bool is_integer() const { return oid == INT2OID || oid == INT4OID || oid == INT8OID; }
  bool is_text() const { return oid == TEXTOID || oid == VARCHAROID; }
  // For an integer type.
  int64_t integer(Datum value) const {
    return oid == INT4OID   ? DatumGetInt32(value)
           : oid == INT8OID ? DatumGetInt64(value)
                            : DatumGetInt16(value);
  }
  std::string name() const;
  // One of the TYPCATEGORY_ letters.
  char category() const;
  // The type `record` says nothing of its fields, so parse() needs to be shown one of its values.
  ValueType with_fields_of(Datum row) const;

  // Reads a value from text, into the current memory context. If the type cannot read it, throws
  // `code` with a message that names `source`, the argument that the text came from.
  Datum parse(std::string_view text, ErrorCode code, std::string_view source) const;

  Oid oid = InvalidOid;
  Oid collation = InvalidOid;
  Storage storage;
  // From with_fields_of(). The modifier means something in this backend only.
  Oid row_type = InvalidOid;
  int32 row_modifier = -1;
};

// Casts values to text as ::text does. The cast lives in the memory context that it was made in.
class TextCast {
 public:
  explicit TextCast(const ValueType& type);

  // The result lies in the current memory context, or in `value`.
  std::string_view operator()(Datum value) const;

 private:
  ExprState* cast_ = nullptr;
  ExprContext* context_ = nullptr;
};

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

  // Prefetches the values that follow positions[i]. A loop that visits values in sorted order would
  // otherwise miss the CPU's cache at each of them.
  void prefetch_ahead(std::span<const Code> positions, size_t i) const {
    if (i + 16 >= positions.size()) return;
    prefetch(&words()[positions[i + 16]]);
    constexpr size_t kUsualBytes = 40;  // an MD5 hash or a UUID, as text
    if (!type_.storage.by_value) prefetch_bytes((*this)[positions[i + 8]], kUsualBytes);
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
