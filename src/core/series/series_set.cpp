#include "core/series/series_set.h"

#include <bit>
#include <cmath>
#include <tuple>

#include "core/base/error.h"
#include "core/exec/sort.h"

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

}  // namespace

std::optional<Point> sort_points(Call& call, Buffer<Point>& points, size_t series) {
  if (!first_out_of_order(call, points)) return std::nullopt;
  // Readings mostly lie in order of time, with their series mixed.
  radix_sort(call, points, std::bit_width(series - 1), [](const Point& p) { return p.series; });
  if (!first_out_of_order(call, points)) return std::nullopt;
  parallel_sort(call, std::span(points), [](auto& a, auto& b) { return precedes(a, b); });
  return first_out_of_order(call, points);
}

SeriesSet::SeriesSet(Call& call, std::span<const Point> points, size_t series,
                     std::span<const uint64_t> rests) {
  const size_t size = points.size() + series;
  if (size > kMostPoints) {
    throw Error(ErrorCode::kLimitExceeded,
                concat("the series have more than the limit of ", kMostPoints, " points"),
                "Search some of them at a time.");
  }
  values_.resize(size + kPadding);
  times_.resize(size);
  rests_.resize(rests.empty() ? 0 : size);
  begins_.resize(series + 1);
  Buffer<double> magnitudes(call.threads(), 0);
  call.parallel_ranges(points.size(), kGrain, [&](size_t begin, size_t end, unsigned thread) {
    double magnitude = magnitudes[thread];
    for (size_t i = begin; i < end; ++i) {
      const Point& point = points[i];
      values_[i + point.series] = point.value;
      times_[i + point.series] = point.time;
      if (!rests.empty()) rests_[i + point.series] = point.rest > 0 ? rests[point.rest - 1] : 0;
      if (std::abs(point.value) > magnitude) magnitude = std::abs(point.value);
    }
    magnitudes[thread] = magnitude;
  });
  largest_magnitude_ = std::ranges::max(magnitudes);

  begins_[0] = 0;
  size_t next = 0;
  for (Code code = 0; code < series; ++code) {
    call.check();
    const size_t first = next;
    // Doubling first keeps many short series from costing a search of all points each.
    size_t reach = 1;
    while (first + reach < points.size() && points[first + reach].series <= code) reach *= 2;
    next = bisect(first, std::min(first + reach, points.size()),
                  [&](size_t i) { return points[i].series > code; });
    longest_ = std::max(longest_, next - first);
    values_[next + code] = NAN;
    begins_[code + 1] = next + code + 1;
  }
  std::fill(values_.begin() + size, values_.end(), NAN);
}

Code SeriesSet::series_of(Position position) const {
  return std::ranges::upper_bound(begins_, position) - begins_.begin() - 1;
}

SeriesSet::Zone SeriesSet::exclusion_zone(Position position, size_t exclusion) const {
  const Code series = series_of(position);
  const auto before = static_cast<Position>(std::min<size_t>(exclusion, position - begin(series)));
  const auto after = static_cast<Position>(std::min<size_t>(exclusion, end(series) - position));
  return {position - before, position + after + 1};
}

}  // namespace pgp::series
