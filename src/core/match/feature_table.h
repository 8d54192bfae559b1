// Decoded rows of features, and patterns as such rows.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/data/input.h"
#include "core/exec/call.h"
#include "core/match/metric.h"
#include "core/match/rows.h"
#include "core/memory/buffer.h"

namespace pgp::match {

// The type that a numeric feature came in. Only floating-point arithmetic leaves noise in it.
enum class NumberType : uint8_t { kExact, kReal, kDouble };

// An id that is no number is kept as its image: its bytes, which only PostgreSQL understands. The
// table then has for an id where the image starts among the images.
int64_t add_id_image(Buffer<char>& images, std::string_view image);
std::string_view id_image(const Buffer<char>& images, int64_t id);

class FeatureTable : public Input {
 public:
  // SIMD loads may read this far past the last row.
  static constexpr size_t kPadding = 64;

  Rows rows() const;
  size_t count() const { return ids.size(); }
  size_t bytes() const override;
  // The part of bytes() that the rows fill.
  size_t used_bytes() const {
    return count() * (value_bytes() + sizeof(int64_t)) + id_images.size() +
           outcomes.size() * sizeof(double) + codes.size() * sizeof(Code) + are_incomplete.size();
  }
  std::span<const std::byte> values() const { return {values_.data(), count() * value_bytes()}; }

  // Returns memory for the numbers or words of one more row, which counts once add_row() is called.
  template <class T>
  T* next_numbers() {
    const size_t bytes = std::is_same_v<T, BitWord> ? value_bytes() : width * sizeof(T);
    const size_t start = count() * bytes;
    const size_t needed = start + bytes + kPadding;
    if (needed > values_.size()) values_.extend(needed - values_.size());
    return reinterpret_cast<T*>(values_.data() + start);
  }
  // The caller appends the row's codes and outcome. Throws 54000 beyond kMaxRows.
  void add_row(int64_t id);
  // Appends the rows of a table of the same shape, all but their values(), and returns where those
  // go. If has_capacity_for() was true, no earlier values move, so that threads may still be
  // copying.
  std::byte* append_but_values(const FeatureTable& more);
  bool has_capacity_for(const FeatureTable& more) const {
    return values().size() + more.values().size() + kPadding <= values_.bytes();
  }
  void reserve_values(size_t bytes) { values_.reserve(bytes); }
  // The values, and the unused capacity after them.
  std::span<std::byte> value_memory() { return {values_.data(), values_.bytes()}; }
  std::unique_ptr<FeatureTable> copy(Call& call) const;
  void shrink_to_fit();
  // Forgets the rows and keeps their memory, unless other memory is given for the values.
  void clear_rows(MemoryBlock for_values = {});
  // Adds `added` missing numbers to every row, before the number at `column`. Packed rows must all
  // be incomplete.
  void insert_missing(Call& call, size_t column, size_t added);

  template <class Archive>
  void save(Archive& archive) const {
    archive.put(is_double, is_packed, width, number_types, ids, id_images, outcomes, codes,
                cardinalities, are_incomplete, incomplete_rows);
    archive.put_array(std::span(values_.data(), count() > 0 ? values().size() + kPadding : 0));
  }
  template <class Archive>
  void load(Archive& archive) {
    archive.get(is_double, is_packed, width, number_types, ids, id_images, outcomes, codes,
                cardinalities, are_incomplete, incomplete_rows, values_);
  }
  // Whether the sizes of what was loaded agree.
  bool is_consistent() const;

  bool is_double = false;
  bool is_packed = false;
  uint32_t width = 0;
  std::vector<NumberType> number_types;  // for each number of a row, or empty if all are exact
  Buffer<int64_t> ids;
  Buffer<char> id_images;  // if there are any, every id is an offset into these
  Buffer<double> outcomes;
  Buffer<Code> codes;
  std::vector<Code> cardinalities;  // for each nominal feature, its number of distinct values
  Buffer<uint8_t> are_incomplete;   // see Rows

  size_t incomplete_rows = 0;  // that were kept

 private:
  size_t value_bytes() const {
    return Rows{.width = width, .is_double = is_double, .is_packed = is_packed}.value_bytes();
  }

  Buffer<std::byte> values_;
};

// A pattern is an array of doubles under every metric. Under a metric of bits it is packed into
// words_for(values.size()) words, with a bit for each value that is not 0.
void pack_bits(std::span<const double> values, BitWord* words);
void unpack_bits(const void* packed, std::span<double> values);

// Writes the row's `width` values.
void unpack_row(const Rows& rows, size_t row, double* values);

class PatternRows {
 public:
  // `patterns` lie end to end, and must outlive this object.
  PatternRows(Metric metric, std::span<const double> patterns, size_t width);

  const Rows& rows() const { return rows_; }

 private:
  Buffer<BitWord> words_;
  Rows rows_;
};

}  // namespace pgp::match
