// Reading variable-length values and arrays where they lie.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "core/base/bytes.h"
#include "core/memory/buffer.h"
#include "pg/base/guard.h"

extern "C" {
#include "access/tupmacs.h"
}

namespace pgp::pg {

// A variable-length value after its header, which may be unaligned. Only one that is compressed or
// stored out of line is copied, into the current memory context.
inline std::string_view varlena_bytes(Datum datum) {
  auto* value = reinterpret_cast<varlena*>(DatumGetPointer(datum));
  if (VARATT_IS_EXTERNAL(value) || (!VARATT_IS_SHORT(value) && VARATT_IS_COMPRESSED(value)))
      [[unlikely]] {
    value = guarded([&] { return pg_detoast_datum_packed(value); });
  }
  return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

// How a type's values are stored.
struct Storage {
  // The bytes of a value that is passed by reference, without any header.
  std::string_view image_of(Datum value) const {
    if (length == -1) return varlena_bytes(value);
    const char* start = start_of(value);
    return {start, length > 0 ? static_cast<size_t>(length) : std::strlen(start) + 1};
  }

  // Appends the value with that image, aligned, and returns where it starts.
  size_t append_image(Buffer<char>& heap, std::string_view image) const {
    const size_t header = length == -1 ? VARHDRSZ : 0;
    char* to = heap.extend(MAXALIGN(header + image.size()));
    if (header > 0) SET_VARSIZE(to, header + image.size());
    std::copy(image.begin(), image.end(), to + header);
    return to - heap.data();
  }

  int16 length = 0;  // -1 for variable-length values
  bool by_value = false;
  char alignment = TYPALIGN_INT;
};

inline constexpr Storage kTextStorage{-1, false, TYPALIGN_INT};

// An array's elements in storage order, whatever its dimensions and lower bounds.
class ArrayView {
 public:
  explicit ArrayView(Datum array) : bytes_(varlena_bytes(array)) {
    const int dimensions = this->dimensions();
    size_ = dimensions > 0 ? 1 : 0;
    for (int i = 0; i < dimensions; ++i) size_ *= extent(i);
    data_offset_ = field(offsetof(ArrayType, dataoffset));
    if (data_offset_ != 0) {
      null_bitmap_ = at(sizeof(ArrayType) + 2 * sizeof(int) * dimensions);
    } else {
      data_offset_ = ARR_OVERHEAD_NONULLS(dimensions);
    }
  }

  // 0 for an empty array.
  int dimensions() const { return field(offsetof(ArrayType, ndim)); }
  size_t extent(int dimension) const { return field(sizeof(ArrayType) + dimension * sizeof(int)); }
  // NULL elements included.
  size_t size() const { return size_; }
  bool is_null(size_t index) const {
    return null_bitmap_ != nullptr && (null_bitmap_[index / 8] >> (index % 8) & 1) == 0;
  }
  bool has_nulls() const {
    for (size_t i = 0; null_bitmap_ != nullptr && i < size_; ++i) {
      if (is_null(i)) return true;
    }
    return false;
  }
  // The elements that are not NULL, back to back. The address may be unaligned.
  const char* data() const { return at(data_offset_); }

  // Calls visit(datum, is_null) for each element.
  template <class Visit>
  void for_each(const Storage& storage, const Visit& visit) const {
    const char* next = aligned_data();
    for (size_t i = 0; i < size_; ++i) {
      if (is_null(i)) {
        visit(Datum{0}, true);
        continue;
      }
      visit(fetch_att(next, storage.by_value, storage.length), false);
      next = att_addlength_pointer(next, storage.length, next);
      next = reinterpret_cast<const char*>(att_align_nominal(next, storage.alignment));
    }
  }

 private:
  // Offsets count from a four-byte header, which a short value does not have.
  const char* at(size_t offset) const { return bytes_.data() + (offset - VARHDRSZ); }
  int32 field(size_t offset) const { return load_unaligned<int32>(at(offset)); }

  const char* aligned_data() const {
    if (size_ == 0 || reinterpret_cast<uintptr_t>(data()) % MAXIMUM_ALIGNOF == 0) return data();
    const size_t bytes = bytes_.data() + bytes_.size() - data();
    return static_cast<const char*>(
        std::memcpy(guarded([&] { return palloc(bytes); }), data(), bytes));
  }

  std::string_view bytes_;
  const char* null_bitmap_ = nullptr;
  size_t size_;
  size_t data_offset_;
};

}  // namespace pgp::pg
