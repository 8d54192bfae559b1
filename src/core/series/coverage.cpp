#include "core/series/coverage.h"

#include <cmath>
#include <map>
#include <tuple>

#include "core/exec/sort.h"

namespace pgp::series {
namespace {

constexpr size_t kGrain = 1 << 16;

// Successive points that each lie so long after the one before.
struct EvenStretch {
  uint64_t difference;
  size_t points;
};

// The commonest difference between successive times of a series, and the least among equals.
uint64_t commonest_difference(Call& call, const SeriesSet& set, Code series,
                              Buffer<EvenStretch>& stretches) {
  stretches.clear();
  for (Position at = set.begin(series) + 1; at < set.end(series); ++at) {
    if (at % kGrain == 0) call.check();
    const uint64_t difference = set.elapsed_before(at);
    if (stretches.empty() || stretches.back().difference != difference) {
      stretches.push_back({difference, 0});
    }
    ++stretches.back().points;
  }
  sort_any(call, std::span(stretches),
           [](auto& a, auto& b) { return a.difference < b.difference; });
  EvenStretch commonest{};
  EvenStretch sum{};
  for (const EvenStretch& each : stretches) {
    sum = {each.difference, each.points + (each.difference == sum.difference ? sum.points : 0)};
    if (sum.points > commonest.points) commonest = sum;
  }
  return commonest.difference;
}

void keep_longer(Hole& kept, const Hole& other) {
  if (std::tie(kept.length, other.series, other.from.steps) <
      std::tie(other.length, kept.series, kept.from.steps)) {
    kept = other;
  }
}

}  // namespace

Buffer<LengthTally> tally_lengths(Call& call, const SeriesSet& set) {
  std::map<size_t, LengthTally> by_length;
  Buffer<EvenStretch> scratch;
  const std::span<const double> values = set.values();
  for (Code series = 0; series < set.series_count(); ++series) {
    ++by_length[set.end(series) - set.begin(series)].series;
    const uint64_t usual = commonest_difference(call, set, series, scratch);
    size_t run = 0;
    Hole hole;
    // The NaN after the series ends its last run.
    for (Position at = set.begin(series); at <= set.end(series); ++at) {
      if (at % kGrain == 0) call.check();
      if (!std::isnan(values[at])) {
        const uint64_t length = run++ > 0 ? set.elapsed_before(at) : 0;
        if (length > std::max(usual, hole.length) && length - usual >= usual - usual / 2) {
          hole = {length, series, set.time(at - 1), set.time(at)};
        }
      } else if (run > 0) {
        LengthTally& tally = by_length[std::exchange(run, 0)];
        ++tally.runs;
        keep_longer(tally.hole, std::exchange(hole, {}));
      }
    }
  }
  Buffer<LengthTally> tallies;
  for (auto& [points, tally] : by_length) {
    tally.points = points;
    tallies.push_back(tally);
  }
  return tallies;
}

Coverage coverage_of(std::span<const LengthTally> tallies, size_t window_length) {
  Coverage coverage;
  for (const LengthTally& tally : tallies) {
    if (tally.points < window_length) continue;
    coverage.windows += tally.series * (tally.points - window_length + 1);
    coverage.complete_windows += tally.runs * (tally.points - window_length + 1);
    keep_longer(coverage.hole, tally.hole);
  }
  return coverage;
}

}  // namespace pgp::series
