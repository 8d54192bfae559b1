// Where series lack readings, and what that means for windows of any length.
#pragma once

#include "core/series/series_set.h"

namespace pgp::series {

// Two successive points at least 1.5 times as far apart as is commonest in their series.
struct Hole {
  uint64_t length = 0;  // in steps of time; 0 if there is no hole
  Code series = 0;
  Time from{};
  Time to{};
};

// A run is a longest stretch of one series in which no value is missing.
struct LengthTally {
  size_t points = 0;
  size_t series = 0;  // with so many points
  size_t runs = 0;    // with so many points
  Hole hole{};        // the longest within those runs
};

// A tally for each length that a series or a run has. So there are few, even for many points.
Buffer<LengthTally> tally_lengths(Call& call, const SeriesSet& set);

struct Coverage {
  size_t windows = 0;
  size_t complete_windows = 0;
  Hole hole{};  // the longest that a complete window spans; the first among equals
};

// The windows must have at least 2 points.
Coverage coverage_of(std::span<const LengthTally> tallies, size_t window_length);

}  // namespace pgp::series
