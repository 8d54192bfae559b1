// From codes back to the text and text[] values of a result.
#pragma once

#include <span>
#include <string_view>

#include "pg/base/scratch.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

// Values as text, each printed when first needed and then valid as long as this object. One object
// serves one call, since the text depends on settings and on enum labels.
class Texts {
 public:
  explicit Texts(const ValueList& values);

  // A text with a four-byte header, padded with zeros to a multiple of four bytes.
  Datum datum(Code code) {
    if (printed_[code] == nullptr) [[unlikely]] {
      print(code);
    }
    return PointerGetDatum(printed_[code]);
  }
  std::string_view view(Code code) { return varlena_bytes(datum(code)); }

 private:
  void print(Code code);

  const ValueList& values_;
  TextCast cast_;
  Scratch scratch_;
  Buffer<const char*> printed_;
  Vector<Buffer<char>> pages_;
};

// Builds text[] values, one at a time, in memory that it reuses.
class TextArray {
 public:
  // Valid until the next array is begun.
  Datum of(Texts& texts, std::span<const Code> codes);

  void begin();
  void add(std::string_view text);
  Datum finish();

 private:
  Buffer<char> bytes_;
  int size_ = 0;
};

}  // namespace pgp::pg
