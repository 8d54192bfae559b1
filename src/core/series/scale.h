// How a window's values are scaled, and the range in which the error bounds hold.
// See docs/internals/series.md.
#pragma once

#include <bit>
#include <cmath>

#include "core/base/basics.h"

namespace pgp::series {

enum class Scale { kZscore, kNone };

// In values, of all channels together.
inline constexpr size_t kLongestWindow = size_t{1} << 20;
inline constexpr size_t kMostChannels = 1024;

// With no larger value, no sum overflows. Only unscaled values are squared as they are.
constexpr double largest_value(Scale scale) { return scale == Scale::kZscore ? 1e300 : 1e150; }

// A window with a smaller deviation counts as constant.
inline constexpr double kLeastDeviation = 1e-300;

// A frame maps a value x to (x - origin) * factor + shift. The origin is one of the window's own
// values, so that the difference loses nothing to a large offset.
template <class V>
struct Frame {
  V origin;
  V factor;
  V shift;
};

// Scaling has an error of its own. A mean square up to this size is just that error, and counts as
// 0.
inline constexpr double kScalingNoise = 1e-20;

// The distance for a sum of `length` squared differences. Under zscore the distance is rounded to
// 37 bits, so that copies of one shape at different levels and sizes tie.
inline double distance_of(double square, size_t length, Scale scale) {
  if (scale == Scale::kNone) return std::sqrt(square);
  if (square <= kScalingNoise * static_cast<double>(length)) return 0;
  constexpr uint64_t kDropped = (1 << 16) - 1;
  return std::bit_cast<double>((std::bit_cast<uint64_t>(std::sqrt(square)) + kDropped / 2) &
                               ~kDropped);
}

// The cutoff for sums of squares. No larger sum gives a distance within `radius`, nor does one with
// a larger lower bound.
inline double cutoff_of(double radius, size_t length, Scale scale) {
  const double noise = scale == Scale::kZscore ? kScalingNoise * static_cast<double>(length) : 0;
  return (radius * radius + noise) * (1 + 0x1p-28);
}

}  // namespace pgp::series
