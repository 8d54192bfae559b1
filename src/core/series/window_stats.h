// The mean and deviation of every window, in time independent of its length.
#pragma once

#include <span>

#include "core/exec/call.h"
#include "core/memory/buffer.h"

namespace pgp::series {

// The statistics by position. Both are NaN where there is no window, which includes some padding at
// the end.
struct WindowStats {
  Buffer<double> means;       // less the window's first value
  Buffer<double> deviations;  // of the population; 0 for a constant window
};

// A window's statistics are summed from its own values alone, so nothing outside it can spoil them.
WindowStats window_stats(Call& call, std::span<const double> values, size_t length);

}  // namespace pgp::series
