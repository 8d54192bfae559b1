#include "core/series/clock.h"

#include <cmath>

#include "core/exec/fresh_memory.h"

namespace pgp::series {
namespace {

constexpr size_t kPointsPerCheck = 1 << 16;

// Calls visit(position, the points missing since the one visited before) for each point of a series
// that has values. Any number above max_fill is given as max_fill + 1.
template <class Visit>
void for_each_given(Call& call, const SeriesSet& set, Code series, const Step& step,
                    size_t max_fill, const Visit& visit) {
  const std::span<const double> values = set.values();
  bool has_begun = false;
  uint64_t missing = 0;
  size_t work = 0;
  for (Position position = set.begin(series); position < set.end(series); ++position) {
    if (has_begun) {
      missing +=
          std::min<uint64_t>(step.missing_within(set.elapsed_before(position)), max_fill + 1);
      missing = std::min<uint64_t>(missing + (std::isnan(values[position]) ? 1 : 0), max_fill + 1);
    }
    if (work += (missing + 1) * set.channels(); work >= kPointsPerCheck) {
      call.check();
      work = 0;
    }
    if (std::isnan(values[position])) continue;
    has_begun = true;
    visit(position, std::exchange(missing, 0));
  }
}

}  // namespace

uint64_t Step::missing_within(uint64_t difference) const {
  const __uint128_t twice = __uint128_t{difference} * parts_per_unit * 2;
  if (parts == 0 || twice < __uint128_t{parts} * 3) return 0;
  const __uint128_t steps = (twice + parts) / (__uint128_t{parts} * 2);
  return static_cast<uint64_t>(std::min<__uint128_t>(steps - 1, UINT64_MAX));
}

ClockedSeries::ClockedSeries(Call& call, const SeriesSet& set, const Clock& clock) {
  struct Layout {
    Step step;
    size_t points;
    size_t longest_stretch;
    bool has_filled;
  };
  Buffer<Layout> layouts(set.series_count());
  set.for_each_series(call, [&](Code series, unsigned) {
    Layout layout{clock.step ? *clock.step : Step{set.usual_step(call, series)}, 0, 0, false};
    size_t stretch = 0;
    for_each_given(call, set, series, layout.step, clock.max_fill, [&](Position, size_t missing) {
      const bool breaks = missing > clock.max_fill;
      layout.points += (breaks ? 1 : missing) + 1;
      layout.has_filled = layout.has_filled || (missing > 0 && !breaks);
      stretch = (breaks ? 0 : stretch + missing) + 1;
      layout.longest_stretch = std::max(layout.longest_stretch, stretch);
    });
    layouts[series] = layout;
  });

  Buffer<size_t> begins(1, 0);
  bool has_filled = false;
  for (const Layout& layout : layouts) {
    call.check();
    begins.push_back(begins.back() + layout.points + 1);
    has_filled = has_filled || layout.has_filled;
    longest_stretch = std::max(longest_stretch, layout.longest_stretch);
  }
  values = SeriesValues(call, begins, set.channels());
  sources.resize(values.size());
  touch_on_threads(call, std::span(sources));
  is_filled.resize(has_filled ? values.size() : 0);

  set.for_each_series(call, [&](Code series, unsigned) {
    Position next = values.begin(series);
    const auto add = [&](Position source, size_t missing) {
      const bool breaks = missing > clock.max_fill;
      const size_t added = breaks ? 1 : missing;
      for (size_t channel = 0; channel < set.channels(); ++channel) {
        double* to = &values.at(channel, next);
        to[added] = set.values(channel)[source];
        for (size_t i = 0; i < added; ++i) {
          const double share = static_cast<double>(i + 1) / static_cast<double>(added + 1);
          to[i] = breaks ? NAN : to[-1] + (to[added] - to[-1]) * share;
        }
        if (added > 64) call.check();
      }
      if (has_filled) *std::fill_n(&is_filled[next], added, 1) = 0;
      next += added;
      sources[next++] = source;
    };
    for_each_given(call, set, series, layouts[series].step, clock.max_fill, add);
  });
}

}  // namespace pgp::series
