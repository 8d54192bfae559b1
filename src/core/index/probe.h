// A pattern as the index's kernels see it, and what their scores say of distances.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/match/metric.h"
#include "core/memory/buffer.h"

namespace pgp::index {

// What scores-inl.h needs of a query beside its columns.
struct ProbeTerms {
  float step = 0;          // of its integers
  float squared_norm = 0;  // of step * integers, or of its bits
  float shrink = 1;        // allows for the rounding of a sum
  float per_error = 1;
  float per_norm = 0;
};

// A pattern as the index's kernels see it, and what their scores say of distances.
struct Probe {
  // No row has a lower score, but for those without a bound.
  static constexpr float kLowestScore = -1e37F;

  // No row with this score or a higher one is nearer than the result. That is -Infinity for a row
  // without a bound.
  double least_distance(float score) const {
    if (score <= kLowestScore) return -HUGE_VAL;
    // Bits often tie, and an exact bound lets a scan return a row before it has read its equals.
    if (form == match::Form::kDifferingBits) return std::floor(score);
    if (form == match::Form::kShareOfDifferingBits && score == 1) return 1;
    long double least = origin + factor * (score - std::abs(score) * 0x1p-20L);
    if (!can_be_negative) least = std::max(least, 0.0L);
    if (is_half_square) least *= least / 2;
    least -= relative * std::abs(least) + absolute;
    return std::nextafter(static_cast<double>(can_be_negative ? least : std::max(least, 0.0L)),
                          can_be_negative ? -HUGE_VAL : 0);
  }

  match::Form form = match::Form::kSquares;
  // The columns are in one of these three, by the form, padded with zeros to whole quads.
  Buffer<int16_t> integers;
  Buffer<float> numbers;
  Buffer<uint8_t> bits;
  ProbeTerms terms;

  long double origin = 0;
  long double factor = 1;
  long double relative = 0;
  long double absolute = 0;
  bool is_half_square = false;
  bool can_be_negative = false;
};

}  // namespace pgp::index
