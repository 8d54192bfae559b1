// The numbers or bits of one row, side by side, as the next row of a FeatureTable.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/match/feature_table.h"
#include "cpu/copy_numbers.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

enum class BitColumn { kBitString, kBytes, kBoolean, kBooleans };

// Nothing if the type holds no bits.
std::optional<BitColumn> bit_column_of(const ValueType& type);

// The bits of one value, where they lie.
struct BitRun {
  const char* bytes = nullptr;
  size_t count = 0;
};

// For a `bit` or a `varbit`.
BitRun open_bit_string(Datum value);

// A writer raises no error about a row's content, so that a worker can leave errors to its leader.
class FeatureWriter {
 public:
  // For the columns from `first` on.
  static std::unique_ptr<FeatureWriter> make(std::span<const ValueType> columns, size_t first,
                                             bool are_bits);
  virtual ~FeatureWriter() = default;

  // No rows, of the type that is written.
  const match::Rows& shape() const { return shape_; }

  // Begins a row. Its values must stay valid until write() has returned.
  virtual void open(const Datum* values, const bool* nulls) = 0;
  // A NULL array counts as wide as its column was first seen to be.
  size_t width() const { return width_; }
  bool has_null_column() const { return has_null_column_; }
  bool has_nulls() const { return has_null_column_ || has_null_element_; }
  // Writes to table.next_numbers(). The table must have this width().
  virtual cpu::NumberSummary write(match::FeatureTable& table) const = 0;

  // The position of a column that has, in the open row, a bigint that float8 cannot hold. Only
  // the first such row is reported.
  virtual std::optional<size_t> first_rounded_bigint() { return std::nullopt; }

  // A column whose width is first seen in the open row was NULL in all the rows before. Calls
  // grow(position, added) for each.
  virtual void learn_widths(FunctionRef<void(size_t position, size_t added)> grow) = 0;
  // Nothing for a column of arrays that has always been NULL.
  virtual std::vector<std::optional<size_t>> known_widths() const = 0;
  // For each number of a row, as far as the widths are known.
  virtual std::vector<match::NumberType> number_types() const { return {}; }

 protected:
  match::Rows shape_;
  size_t width_ = 0;
  bool has_null_column_ = false;
  bool has_null_element_ = false;
};

}  // namespace pgp::pg
