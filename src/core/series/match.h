// match_series: the windows that are nearest to a pattern.
#pragma once

#include "core/series/series_processor.h"

namespace pgp::series {

struct MatchQuery {
  // At least two values for each channel, one channel after the other; none beyond largest_value().
  Buffer<double> pattern;
  Scale scale = Scale::kZscore;
  size_t band = 0;  // of warping; 0 is the Euclidean distance
  size_t exclusion = 0;
  uint64_t k = UINT64_MAX;
  double radius = HUGE_VAL;
};

struct Match {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 of a comparison for one
  auto operator<=>(const Match&) const = default;

  double distance;
  Position position;
};

// Takes windows by distance and position, and passes over any that overlaps one taken. No value of
// the set may be beyond largest_value(), nor the pattern longer than kLongestWindow.
Buffer<Match> find_matches(Call& call, Processors<Processor>& processors, const SeriesSet& set,
                           const MatchQuery& query);

}  // namespace pgp::series
