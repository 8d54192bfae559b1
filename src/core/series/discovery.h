// series_anomalies and series_motifs: the few windows that stand out in a matrix profile.
#pragma once

#include "core/series/clock.h"
#include "core/series/series_processor.h"

namespace pgp::series {

struct DiscoveryOptions {
  size_t length = 2;  // from 2 to kLongestWindow / the channels
  Scale scale = Scale::kZscore;
  uint64_t k = 1;
  bool per_series = true;
  Clock clock{};
};

// The positions are those of the set.
struct Finding {
  Code series;
  uint32_t rank;  // of the anomaly, or of the window's motif; from 1
  Position first;
  Position last;
  Position nearest;  // of an anomaly
  double distance;
};

// What explains a result with few rows.
struct Shortfall {
  size_t longest_stretch = 0;  // of points, given or filled
  size_t series_with_windows = 0;
  size_t series_with_nearest = 0;  // with a window that has one
};

struct Findings {
  Buffer<Finding> rows;  // by rank, under per_series in one series after the other
  Shortfall shortfall;
};

// Windows overlap if they share a point. No value may be beyond largest_value().
Findings find_anomalies(Call& call, Processors<Processor>& processors, const SeriesSet& set,
                        const DiscoveryOptions& options);

// A motif's windows lie within `radius` of its first, or else twice as far as that one's nearest.
Findings find_motifs(Call& call, Processors<Processor>& processors, BoundWindows bound_windows,
                     const SeriesSet& set, const DiscoveryOptions& options,
                     std::optional<double> radius);

}  // namespace pgp::series
