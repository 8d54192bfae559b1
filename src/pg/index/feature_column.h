// An index's first column: arrays of real or float8, one of pgvector's types, or bit strings.
#pragma once

#include "pg/types/numbers.h"

namespace pgp::pg {

// A value is a NumberRun in either case. That of a bit string counts bits, eight to a byte.
class FeatureColumn {
 public:
  // Nothing if an index cannot hold this type as its features.
  static std::optional<FeatureColumn> of(Oid type);

  bool holds_bits() const { return !numbers_; }
  // No rows, of the type that write_row() writes.
  match::Rows shape(size_t width) const;

  NumberRun open(Datum value) const;
  // Of a row that is too wide for patternMatch, only pgvector's operators on bits need the values.
  bool stores_values(size_t width) const { return holds_bits() || width <= match::kMaxFeatures; }
  size_t stored_bytes(size_t width) const {
    return numbers_ ? width * numbers_->stored_bytes() : ceil_div(width, 8);
  }

  // For a value without NULLs.
  void write_pattern(const NumberRun& run, double* to) const;
  cpu::NumberSummary write_row(const NumberRun& run, void* to) const;

 private:
  explicit FeatureColumn(const std::optional<NumberColumn>& numbers) : numbers_(numbers) {}

  std::optional<NumberColumn> numbers_;
};

}  // namespace pgp::pg
