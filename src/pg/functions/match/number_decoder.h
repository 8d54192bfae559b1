// The numeric features of one row, side by side, as the next row of a FeatureTable.
#pragma once

#include <span>
#include <vector>

#include "pg/functions/match/numbers.h"
#include "pg/functions/match/read_ahead.h"

namespace pgp::pg {

// It raises no error about a row's content, so a parallel worker can leave that to its leader.
class NumberDecoder {
 public:
  // Reads those of the columns from `first` on that hold numbers.
  NumberDecoder(std::span<const ValueType> columns, size_t first);

  bool needs_double() const { return needs_double_; }
  size_t column_count() const { return columns_.size(); }

  // Begins a row. Its values must stay valid until write() has returned.
  void open(const Datum* values, const bool* nulls);
  // A NULL array counts as wide as its column was first seen to be.
  size_t width() const { return width_; }
  bool has_null_column() const { return has_null_column_; }
  bool has_nulls() const { return has_null_column_ || has_null_element_; }
  // Writes the numbers to table.next_numbers(). The table must have this width().
  cpu::NumberFacts write(match::FeatureTable& table) const;

  // The position of a column that has, in the open row, a bigint that float8 cannot hold. It gives
  // one only once, and then stops looking.
  std::optional<size_t> first_rounded_bigint() {
    return watches_bigints_ ? find_rounded_bigint() : std::nullopt;
  }

  // A column whose width is first seen in the open row was NULL in all the rows before. Calls
  // grow(place, added) for each.
  void learn_widths(FunctionRef<void(size_t place, size_t added)> grow);
  // Nothing for a column of arrays that has always been NULL.
  std::vector<std::optional<size_t>> known_widths() const;
  // For each number of a row, as far as the widths are known.
  std::vector<match::NumberType> number_types() const;

 private:
  struct Source {
    size_t index;
    NumberColumn column;
    std::optional<size_t> known_width;
    NumberRun run{};
    ReadAhead read_ahead{};
  };

  template <class T>
  cpu::NumberFacts write_as(T* to) const;
  std::optional<size_t> find_rounded_bigint();

  std::vector<Source> columns_;
  bool needs_double_ = false;
  bool watches_bigints_ = false;
  size_t unknown_widths_ = 0;
  const Datum* values_ = nullptr;
  const bool* nulls_ = nullptr;
  size_t width_ = 0;
  bool has_null_column_ = false;
  bool has_null_element_ = false;
};

}  // namespace pgp::pg
