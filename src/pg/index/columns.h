// What an index's columns may be, and the row that it stores for their values.
#pragma once

#include "pg/index/keys.h"
#include "pg/types/numbers.h"

namespace pgp::pg {

// An index's first column: arrays of real or float8, one of pgvector's types, or bit strings.

// Opens a value of any of these types as a NumberRun. For a bit string the run counts bits, eight
// to a byte.
class FeatureColumn {
 public:
  // Nothing if an index cannot hold this type as its features.
  static std::optional<FeatureColumn> of(Oid type);

  bool holds_bits() const { return !numbers_; }
  // An empty set of rows with the width and number type that write_row() writes.
  match::Rows shape(size_t width) const;

  NumberRun open(Datum value) const;
  // Numbers are stored only up to the width that patternMatch takes. pgvector's operators on bits
  // work at any width.
  bool stores_values(size_t width) const { return holds_bits() || width <= match::kMaxFeatures; }
  size_t stored_bytes(size_t width) const {
    return numbers_ ? width * numbers_->stored_bytes() : ceil_div(width, 8);
  }

  // Converts a value without NULLs to doubles.
  void write_pattern(const NumberRun& run, double* to) const;
  cpu::NumberSummary write_row(const NumberRun& run, void* to) const;

 private:
  explicit FeatureColumn(const std::optional<NumberColumn>& numbers) : numbers_(numbers) {}

  std::optional<NumberColumn> numbers_;
};

// Throws 42804 unless the features come first and only filter columns follow.
FeatureColumn check_columns(Relation relation);

// One row on its way into an index. The row points into the given values and the current memory
// context.
class NewRow {
 public:
  NewRow(Relation relation, const FeatureColumn& features, ItemPointer tid, const Datum* values,
         const bool* nulls);

  bool is_one_chunk() const {
    return sizeof(Chunk) + key_bytes_ + numbers_.size() <= kLargestChunk;
  }

  // Calls put(chunk), which returns the page that the chunk went to. The first chunk is written
  // last, so that a reader who finds it finds the others too.
  void for_each_chunk(FunctionRef<BlockNumber(std::string_view chunk)> put) const;

 private:
  Chunk head_{};
  std::array<Key, INDEX_MAX_KEYS> keys_;
  size_t key_bytes_;
  std::string_view numbers_;
};

}  // namespace pgp::pg
