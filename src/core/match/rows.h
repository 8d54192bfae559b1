// A view of decoded rows, in host or GPU memory.
#pragma once

#include <cfloat>
#include <cmath>
#include <numeric>
#include <span>

#include "core/base/basics.h"
#include "core/base/prefetch.h"

namespace pgp::match {

inline constexpr size_t kMaxFeatures = 65536;
inline constexpr double kInfinity = HUGE_VAL;

// Rows are numbered within one table or slice.
using RowNumber = uint32_t;
inline constexpr size_t kMaxRows = UINT32_MAX - 1024;

// Bits are packed as PostgreSQL packs them, the first in the highest place of the first byte. Zeros
// fill a row's last word.
using BitWord = uint64_t;
PGP_HOST_DEVICE constexpr size_t words_for(size_t bits) { return ceil_div(bits, 64); }

// A missing number is NaN, and a missing nominal value kNoCode.
struct Rows {
  const void* values = nullptr;  // row after row, with no padding
  const Code* codes = nullptr;   // likewise
  const int64_t* ids = nullptr;
  const double* outcomes = nullptr;  // the labels' codes or the targets, if there are any
  size_t count = 0;
  uint32_t width = 0;  // numbers or bits in a row
  uint32_t nominals = 0;
  bool is_double = false;
  bool is_packed = false;  // the values are bits
  // No bit can be missing, so packed rows that may be incomplete have a flag each.
  const uint8_t* are_incomplete = nullptr;

  PGP_HOST_DEVICE size_t value_bytes() const {
    return is_packed ? words_for(width) * sizeof(BitWord) : size_t{width} * (is_double ? 8 : 4);
  }
  size_t row_bytes() const { return value_bytes() + nominals * sizeof(Code); }

  template <class T>
  PGP_HOST_DEVICE const T* numbers(size_t row) const {
    return static_cast<const T*>(values) + row * width;
  }
  PGP_HOST_DEVICE double number(size_t row, size_t column) const {
    return is_double ? numbers<double>(row)[column] : numbers<float>(row)[column];
  }
  PGP_HOST_DEVICE const BitWord* words(size_t row) const {
    return static_cast<const BitWord*>(values) + row * words_for(width);
  }
  PGP_HOST_DEVICE const Code* codes_of(size_t row) const { return codes + row * nominals; }

  // Which of two equally near rows comes first. Ids need not be unique, and the outcome keeps a
  // vote independent of the order of the rows.
  bool wins_tie(size_t left, size_t right) const {
    if (ids[left] != ids[right]) return ids[left] < ids[right];
    if (outcomes != nullptr && outcomes[left] != outcomes[right]) {
      return outcomes[left] < outcomes[right];
    }
    return left < right;
  }

  // Asks for the start of a row that will soon be read out of order.
  void prefetch(size_t row) const {
    prefetch_bytes(reinterpret_cast<uintptr_t>(values) + row * value_bytes(), value_bytes());
    if (nominals > 0) prefetch_bytes(reinterpret_cast<uintptr_t>(codes_of(row)), 1);
  }

  Rows part(size_t begin, size_t end) const {
    Rows rows = *this;
    rows.values = static_cast<const std::byte*>(values) + begin * value_bytes();
    rows.codes = codes_of(begin);
    rows.ids = ids != nullptr ? ids + begin : nullptr;
    rows.outcomes = outcomes != nullptr ? outcomes + begin : nullptr;
    rows.are_incomplete = are_incomplete != nullptr ? are_incomplete + begin : nullptr;
    rows.count = end - begin;
    return rows;
  }
};

inline Rows one_row(std::span<const double> numbers) {
  return {.values = numbers.data(),
          .count = 1,
          .width = static_cast<uint32_t>(numbers.size()),
          .is_double = true};
}

// A value that is too large or too small for `real` stays as it is.
PGP_HOST_DEVICE inline double round_to_real(double value) {
  if (!(fabs(value) <= FLT_MAX)) return value;
  const auto rounded = static_cast<float>(value);
  return rounded == 0 ? value : rounded;
}

// An order in which every prefix is spread evenly over the whole. A search that follows this order
// finds a good radius early, however the table is sorted.
class Shuffle {
 public:
  explicit Shuffle(size_t count) : count_(count) {
    constexpr double kGoldenSection = 0.6180339887498949;
    stride_ = static_cast<size_t>(static_cast<double>(count) * kGoldenSection);
    while (count > 1 && std::gcd(stride_, count) != 1) ++stride_;
  }

  PGP_HOST_DEVICE size_t operator[](size_t position) const { return position * stride_ % count_; }

 private:
  size_t count_;
  size_t stride_;
};

}  // namespace pgp::match
