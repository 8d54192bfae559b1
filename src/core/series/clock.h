// Series that follow the clock: a point for each step of time, with short holes filled.
#pragma once

#include "core/series/series_set.h"

namespace pgp::series {

// A length of time: `parts` / `parts_per_unit` units of the times. 0 lets times only order points.
struct Step {
  // The points that are missing between two that lie so far apart.
  uint64_t missing_within(uint64_t difference) const;

  uint64_t parts = 0;
  uint64_t parts_per_unit = 1;  // from 1 to kMostParts
  static constexpr uint64_t kMostParts = uint64_t{1} << 48;
};

struct Clock {
  std::optional<Step> step{};  // by default each series' usual one
  size_t max_fill = 0;         // at most kLongestWindow
};

// A run of at most max_fill missing points lies on a straight line, and a longer one is a single
// NaN. A series begins and ends with points that were given.
struct ClockedSeries {
  ClockedSeries(Call& call, const SeriesSet& set, const Clock& clock);

  SeriesValues values;
  Buffer<Position> sources;    // for each point that was given, its position in the set
  Buffer<uint8_t> is_filled;   // by position; empty if no point is
  size_t longest_stretch = 0;  // without a NaN
};

}  // namespace pgp::series
