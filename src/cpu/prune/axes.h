// The principal axes of some vectors, and the short vectors that stand for them in a first pass.
//
// A short vector has a vector's coordinates on the axes, and then the length of the rest. Two short
// vectors are never farther apart than their vectors, and never have a smaller product. That holds
// for any orthonormal axes, so the sample decides only how tight the bounds are.
#pragma once

#include <optional>

#include "core/exec/call.h"
#include "cpu/prune/kernels.h"

namespace pgp::cpu::prune {

class Axes {
 public:
  static constexpr size_t kSamples = 4096;

  // Whether vectors of so many columns, with their padding, may be worth shortening.
  static bool suit(size_t columns) { return columns >= 2 * kColumnMultiple && columns <= 4096; }
  static size_t most_short_columns(size_t columns);
  static size_t bytes_to_fit(size_t columns);

  // sample(i, values) writes the i-th of kSamples vectors over zeros, on any thread. Returns
  // nothing if the spectrum is so flat that short vectors would say little.
  static std::optional<Axes> fit(Call& call, size_t columns,
                                 FunctionRef<void(size_t, float*)> sample);

  size_t short_columns() const { return short_columns_; }
  size_t bytes() const { return matrix_.bytes(); }

  // Shortens `count` vectors. Each result is within its error of the exact short vector.
  void shorten(const float* vectors, size_t count, float* short_vectors, float* errors) const;

 private:
  // The length of the rest is spread over a quad of columns, so that it sets no coarser scale.
  static constexpr size_t kRestColumns = PanelLayout::kQuad;

  // `axes` lie end to end.
  Axes(Call& call, const float* axes, size_t columns, size_t short_columns);

  size_t columns_;
  size_t short_columns_;
  Buffer<float> matrix_;  // an axis in each column, and zeros in the last kRestColumns
  double slip_;           // the coordinates are off by at most this, times the vector's length
};

}  // namespace pgp::cpu::prune
