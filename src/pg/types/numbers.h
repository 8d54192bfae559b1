// Reading the numbers in one column: a number, an array of numbers, or one of pgvector's types.
#pragma once

#include <optional>

#include "core/match/feature_table.h"
#include "cpu/copy_numbers.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

// The numbers of one value, where they lie.
struct NumberRun {
  std::optional<ArrayView> array{};
  const char* packed = nullptr;  // if they are of one size and none is NULL; it may be unaligned
  size_t count = 0;
};

class NumberColumn {
 public:
  // Nothing if the type holds no numbers.
  static std::optional<NumberColumn> of(const ValueType& type);

  bool is_scalar() const { return shape_ == Shape::kScalar; }
  // Whether every value is exact as a `real`.
  bool fits_real() const { return element_ <= Element::kInt16; }

  // Of one number as it is stored; -1 for `numeric`.
  int16 stored_bytes() const { return storage_.length; }

  bool holds_bigints() const { return element_ == Element::kInt64; }
  match::NumberType number_type() const {
    if (element_ == Element::kFloat) return match::NumberType::kReal;
    return element_ == Element::kDouble ? match::NumberType::kDouble : match::NumberType::kExact;
  }

  // For a scalar column.
  double number(Datum value) const {
    switch (element_) {
      case Element::kFloat:
        return DatumGetFloat4(value);
      case Element::kDouble:
        return DatumGetFloat8(value);
      case Element::kInt16:
        return DatumGetInt16(value);
      case Element::kInt32:
        return DatumGetInt32(value);
      case Element::kInt64:
        return static_cast<double>(DatumGetInt64(value));
      default:
        return from_numeric(value);
    }
  }

  // For the other columns.
  NumberRun open(Datum value) const;
  // Writes the run's numbers, with NaN for a NULL, which the summary leaves out. T is float only if
  // fits_real().
  template <class T>
  cpu::NumberSummary copy(const NumberRun& run, T* to) const;

  // The same for a run of any length, with a call of `check` now and then.
  void copy_in_chunks(const NumberRun& run, double* to, FunctionRef<void()> check) const;

 private:
  enum class Element { kHalf, kFloat, kInt16, kDouble, kInt32, kInt64, kNumeric };
  enum class Shape { kScalar, kArray, kVector };

  NumberColumn(Element element, Shape shape, const Storage& storage)
      : element_(element), shape_(shape), storage_(storage) {}

  static std::optional<Element> element_of(Oid type);
  static double from_numeric(Datum value);

  Element element_;
  Shape shape_;
  Storage storage_;  // of an element
};

inline void note_number(cpu::NumberSummary& summary, double number) {
  summary.merge({std::isfinite(number), number == 0, number < 0});
}

}  // namespace pgp::pg
