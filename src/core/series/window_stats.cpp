#include "core/series/window_stats.h"

#include <limits>

#include "core/series/scale.h"
#include "core/series/series_set.h"

namespace pgp::series {
namespace {

// This type holds the square of any double, and sums a million terms to double precision.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64);

struct Sums {
  void add(Wide value) {
    plain += value;
    squares += value * value;
  }

  Wide plain = 0;
  Wide squares = 0;
};

// `count` successive windows, no more than half a window's length, share at least half their
// points. Each is summed as that core, the points before it and the points after it. All are taken
// relative to the core's mean, which is so near to each window's own that little cancels.
void measure_group(const double* values, size_t length, size_t count, Sums* heads, double* means,
                   double* deviations) {
  const std::span<const double> core(values + count - 1, values + length);
  Wide offset = 0;
  for (const double value : core) offset += Wide{value} - core[0];
  const Wide centre = core[0] + offset / static_cast<double>(core.size());

  Sums sums;
  for (const double value : core) sums.add(value - centre);
  heads[count - 1] = sums;
  for (size_t i = count - 1; i-- > 0;) {
    sums.add(values[i] - centre);
    heads[i] = sums;
  }
  const Wide share = Wide{1} / static_cast<double>(length);
  Sums tail;
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) tail.add(values[length + i - 1] - centre);
    const Wide mean = (heads[i].plain + tail.plain) * share;
    const Wide variance = (heads[i].squares + tail.squares) * share - mean * mean;
    const auto deviation = static_cast<double>(std::sqrt(variance));
    means[i] = static_cast<double>(centre - values[i] + mean);
    deviations[i] = deviation >= kLeastDeviation ? deviation : 0;
  }
}

}  // namespace

WindowStats window_stats(Call& call, std::span<const double> values, size_t length) {
  const size_t size = values.size() + SeriesSet::kPadding;
  WindowStats stats{Buffer<double>(size), Buffer<double>(size)};
  const size_t group = length / 2;
  // The chunks decide how sums are rounded, so they do not depend on the number of threads.
  const size_t chunk = round_up(1 << 14, group);
  call.parallel_ranges(size, chunk, [&](size_t begin, size_t end, unsigned) {
    std::fill(&stats.means[begin], &stats.means[end - 1] + 1, NAN);
    std::fill(&stats.deviations[begin], &stats.deviations[end - 1] + 1, NAN);
    Buffer<Sums> heads(group);
    const double* last = values.data() + std::min(values.size(), end + length - 1);
    while (begin + length <= static_cast<size_t>(last - values.data())) {
      const size_t gap =
          std::find_if(&values[begin], last, [](double x) { return std::isnan(x); }) -
          values.data();
      for (; begin + length <= gap; begin += group) {
        call.check();
        measure_group(&values[begin], length, std::min(group, gap - length + 1 - begin),
                      heads.data(), &stats.means[begin], &stats.deviations[begin]);
      }
      begin = gap + 1;
    }
  });
  return stats;
}

}  // namespace pgp::series
