// The type of a column or of an array's elements.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "pg/types/array_view.h"

struct ExprContext;
struct ExprState;

namespace pgp::pg {

// Plain data, so that a cached input may hold it.
struct ValueType {
  // A domain counts as its base type.
  static ValueType of(Oid type, Oid collation);

  // The type of the elements, if this is an array type.
  std::optional<ValueType> element() const;
  bool is_integer() const { return oid == INT2OID || oid == INT4OID || oid == INT8OID; }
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

}  // namespace pgp::pg
