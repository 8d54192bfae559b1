// The only code that computes the distances that users see. Kernels only choose the pairs that get
// here, so an answer has the same bits on every device.
#pragma once

#include <cmath>

#include "core/match/problem.h"

namespace pgp::match {

// Whether any product of four such values stays in the range of double. Rows with other values are
// measured in long double.
inline bool is_moderate(double value) {
  return value == 0 || (std::abs(value) > 1e-50 && std::abs(value) < 1e50);
}

// Measures the distances from one query at a time. Each thread needs its own computer.
class alignas(MemoryBlock::kAlignment) DistanceComputer {
 public:
  DistanceComputer(const Space& space, const Rows& table, const Rows& queries);

  void set_query(size_t query);
  // NaN if the pair is no match at any distance.
  double distance_to(size_t row);

 private:
  // Reads a row as the formulas want it. Returns whether double precision has the range for it.
  bool load(const Rows& rows, size_t row, bool rounds, double* to) const;
  double distance_of_differences(size_t row);

  const Space& space_;
  Rows table_;
  Rows queries_;
  bool uses_differences_;
  size_t query_ = SIZE_MAX;
  bool query_is_moderate_ = true;
  Buffer<double> query_values_;
  Buffer<double> row_values_;
};

}  // namespace pgp::match
