#include "core/series/series_set.h"

#include <bit>
#include <cmath>
#include <map>
#include <tuple>

#include "core/exec/sort.h"
#include "core/series/coverage.h"

namespace pgp::series {
namespace {

constexpr size_t kGrain = 1 << 16;

bool precedes(const Point& left, const Point& right) {
  return std::tie(left.series, left.time) < std::tie(right.series, right.time);
}

// The first point that does not precede the next.
std::optional<Point> first_out_of_order(Call& call, std::span<const Point> points) {
  for (size_t i = 1; i < points.size(); ++i) {
    if (!precedes(points[i - 1], points[i])) return points[i - 1];
    if (i % kGrain == 0) call.check();
  }
  return std::nullopt;
}

// Successive points that each lie so long after the one before.
struct EvenStretch {
  uint64_t difference;
  size_t points;
};

// The position of each series among the points and their NaNs, and then the end.
Buffer<size_t> begins_of(Call& call, std::span<const Point> points, size_t series) {
  Buffer<size_t> begins(series + 1);
  begins[0] = 0;
  size_t next = 0;
  for (Code code = 0; code < series; ++code) {
    call.check();
    // Beyond kMostPoints the set is refused.
    next = gallop(next, std::min(points.size(), kMostPoints),
                  [&](size_t i) { return points[i].series > code; });
    begins[code + 1] = next + code + 1;
  }
  return begins;
}

void keep_longer(Hole& kept, const Hole& other) {
  if (std::tie(kept.length, other.series, other.from.steps) <
      std::tie(other.length, kept.series, kept.from.steps)) {
    kept = other;
  }
}

}  // namespace

std::optional<Point> sort_points(Call& call, Buffer<Point>& points, size_t series) {
  if (!first_out_of_order(call, points)) return std::nullopt;
  // Readings mostly lie in order of time, with their series mixed.
  radix_sort(call, points, std::bit_width(series - 1), [](const Point& p) { return p.series; });
  if (!first_out_of_order(call, points)) return std::nullopt;
  parallel_sort(call, std::span(points), [](auto& a, auto& b) { return precedes(a, b); });
  return first_out_of_order(call, points);
}

SeriesValues::SeriesValues(Call& call, std::span<const size_t> begins, size_t channels)
    : begins_(begins.size()), channels_(channels) {
  if (begins.back() > kMostPoints / channels) {
    throw Error(ErrorCode::kLimitExceeded,
                concat("the series have more than the limit of ", kMostPoints, " values"),
                "Search some of them at a time.");
  }
  begins_[0] = 0;
  begins_.back() = begins.back();
  values_.resize(channels * stride());
  touch_on_threads(call, std::span(values_));
  for (size_t next = 1; next < begins.size(); ++next) {
    call.check();
    begins_[next] = begins[next];
    longest_ = std::max(longest_, begins[next] - begins[next - 1] - 1);
    for (size_t channel = 0; channel < channels; ++channel) at(channel, begins[next] - 1) = NAN;
  }
  for (size_t channel = 0; channel < channels; ++channel)
    std::fill_n(&at(channel, size()), kPadding, NAN);
}

void SeriesValues::for_each_series(Call& call, FunctionRef<void(Code, unsigned)> visit) const {
  call.parallel_ranges(size(), 4096, [&](size_t first, size_t last, unsigned thread) {
    auto series = static_cast<Code>(std::ranges::lower_bound(begins_, first) - begins_.begin());
    for (; begins_[series] < last; ++series) visit(series, thread);
  });
}

SeriesSet::SeriesSet(Call& call, std::span<const Point> points, size_t series,
                     std::span<const uint64_t> rests, size_t channels, std::span<const double> rows)
    : SeriesValues(call, begins_of(call, points, series), channels),
      times_(size()),
      rests_(rests.empty() ? 0 : size()) {
  Buffer<double> magnitudes(call.threads(), 0);
  call.parallel_ranges(
      points.size(), kGrain / channels, [&](size_t begin, size_t end, unsigned thread) {
        double magnitude = magnitudes[thread];
        for (size_t i = begin; i < end; ++i) {
          const Point& point = points[i];
          times_[i + point.series] = point.time;
          if (!rests.empty()) rests_[i + point.series] = point.rest > 0 ? rests[point.rest - 1] : 0;
          const std::span<const double> own =
              channels == 1 ? std::span(&point.value, 1)
                            : rows.subspan(static_cast<size_t>(point.value) * channels, channels);
          const bool is_missing = std::ranges::any_of(own, [](double x) { return std::isnan(x); });
          for (size_t channel = 0; channel < channels; ++channel) {
            at(channel, i + point.series) = is_missing ? NAN : own[channel];
            if (std::abs(own[channel]) > magnitude) magnitude = std::abs(own[channel]);
          }
        }
        magnitudes[thread] = magnitude;
      });
  largest_magnitude_ = std::ranges::max(magnitudes);
}

uint64_t SeriesSet::usual_step(Call& call, Code series) const {
  Buffer<EvenStretch> stretches;
  for (Position position = begin(series) + 1; position < end(series); ++position) {
    if (position % kGrain == 0) call.check();
    const uint64_t difference = elapsed_before(position);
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

Code SeriesValues::series_of(Position position) const {
  return std::ranges::upper_bound(begins_, position) - begins_.begin() - 1;
}

SeriesValues::Zone SeriesValues::exclusion_zone(Position position, size_t exclusion) const {
  const Code series = series_of(position);
  const auto before = static_cast<Position>(std::min<size_t>(exclusion, position - begin(series)));
  const auto after = static_cast<Position>(std::min<size_t>(exclusion, end(series) - position));
  return {position - before, position + after + 1};
}

Buffer<LengthTally> tally_lengths(Call& call, const SeriesSet& set) {
  std::map<size_t, LengthTally> by_length;
  const std::span<const double> values = set.values();
  for (Code series = 0; series < set.series_count(); ++series) {
    ++by_length[set.end(series) - set.begin(series)].series;
    const uint64_t usual = set.usual_step(call, series);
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
