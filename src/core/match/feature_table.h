// Decoded rows of features.
#pragma once

#include <memory>
#include <vector>

#include "core/data/input.h"
#include "core/exec/call.h"
#include "core/match/rows.h"
#include "core/memory/buffer.h"

namespace pgp::match {

// The type that a numeric feature came in. Only floating-point arithmetic leaves noise in it.
enum class NumberType : uint8_t { kExact, kReal, kDouble };

class FeatureTable : public Input {
 public:
  // SIMD loads may read this far past the last row.
  static constexpr size_t kPadding = 64;

  Rows rows() const;
  size_t count() const { return ids.size(); }
  size_t bytes() const override;

  // Makes room for the numbers of one more row, which counts once add_row() is called.
  template <class T>
  T* next_numbers() {
    const size_t start = count() * width * sizeof(T);
    const size_t needed = start + width * sizeof(T) + kPadding;
    if (needed > values_.size()) values_.extend(needed - values_.size());
    return reinterpret_cast<T*>(values_.data() + start);
  }
  // Its codes and its outcome are appended by the caller. Throws 54000 beyond kMaxRows.
  void add_row(int64_t id);
  std::unique_ptr<FeatureTable> copy(Call& call) const;
  void shrink_to_fit();
  // Forgets the rows and keeps their memory.
  void clear_rows();
  // Adds `added` missing numbers to every row, before the number at `column`.
  void insert_missing(Call& call, size_t column, size_t added);

  bool is_double = false;
  uint32_t width = 0;
  std::vector<NumberType> number_types;  // for each number of a row, or empty if all are exact
  Buffer<int64_t> ids;
  Buffer<double> outcomes;
  Buffer<Code> codes;
  std::vector<Code> cardinalities;  // for each nominal feature, its number of distinct values

  size_t incomplete_rows = 0;  // that were kept

 private:
  Buffer<std::byte> values_;
};

}  // namespace pgp::match
