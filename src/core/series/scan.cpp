#include "core/series/scan.h"

#include "core/exec/sort.h"
#include "core/series/window_stats.h"

namespace pgp::series {
namespace {

// Each pass triples the envelope's reach.
void widen_envelope(Call& call, Buffer<PatternPoint>& points, size_t band) {
  const size_t last = points.size() - 1;
  for (size_t reach = 0; reach < band;) {
    call.check();
    const size_t step = std::min(2 * reach + 1, band - reach);
    const Buffer<PatternPoint> narrow{std::span<const PatternPoint>(points)};
    for (size_t i = 0; i <= last; ++i) {
      for (const size_t other : {i - std::min(i, step), std::min(i + step, last)}) {
        points[i].low = std::min(points[i].low, narrow[other].low);
        points[i].high = std::max(points[i].high, narrow[other].high);
      }
    }
    reach += step;
  }
  // Every path matches the first points with each other, and the last: Kim's lower bound.
  for (const size_t end : {size_t{0}, last}) points[end].low = points[end].high = points[end].value;
}

}  // namespace

Zscores::Zscores(Call& call, std::span<const double> values, size_t length) {
  WindowStats stats = window_stats(call, values, length);
  factors = std::move(stats.deviations);
  shifts = std::move(stats.means);
  call.parallel_ranges(factors.size(), 1 << 16, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) {
      factors[i] = factors[i] == 0 ? 0 : 1 / factors[i];
      shifts[i] *= -factors[i];
    }
  });
}

Pattern::Pattern(Call& call, std::span<const double> values, Scale scale, size_t warping_band)
    : band(std::min(warping_band, values.size() - 1)) {
  Frame<double> frame{0, 1, 0};
  if (scale == Scale::kZscore) {
    const Zscores zscores(call, values, values.size());
    frame = {values[0], zscores.factors[0], zscores.shifts[0]};
  }
  double mean = 0;
  for (const double given : values) {
    const double value = std::fma(given - frame.origin, frame.factor, frame.shift);
    points.push_back({value, value, value, static_cast<uint32_t>(points.size())});
    mean += value / static_cast<double>(values.size());
  }
  widen_envelope(call, points, band);

  extremes_first.append(points);
  const auto rank = [mean](const PatternPoint& point) {
    return std::pair(std::min(mean - point.low, point.high - mean), point.offset);
  };
  sort_any(call, std::span(extremes_first), [&](auto& a, auto& b) { return rank(a) < rank(b); });
}

}  // namespace pgp::series
