// Prepares the windows of a matrix profile, and cuts the matrix of their pairs into tiles.
#include "core/series/matrix.h"

#include <limits>

#include "core/exec/fresh_memory.h"
#include "core/exec/loops.h"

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

constexpr size_t kWindowsPerCheck = 1 << 16;

// Decides, window by window, whether the running covariances may go on. Their error grows with the
// norms that they have passed, and has to stay small beside the present one.
class DriftBound {
 public:
  // The errors of the channels add up, so they share the steps that one alone may take.
  DriftBound(size_t length, size_t channels)
      : fresh_steps_(std::sqrt(static_cast<double>(length))),
        most_steps_(0x1p18 / static_cast<double>(channels)) {}

  void restart(double norm) {
    passed_ = 0;
    last_ = largest_ = norm * norm;
  }

  // Returns whether the error is still within its bound at the next window.
  bool step_to(double norm) {
    const double square = norm * norm;
    passed_ += std::max(square, std::exchange(last_, square));
    largest_ = std::max(largest_, square);
    return passed_ + fresh_steps_ * largest_ <= most_steps_ * square;
  }

 private:
  double fresh_steps_;  // a fresh sum errs like so many steps
  double most_steps_;
  double passed_ = 0;
  double last_ = 0;
  double largest_ = 0;
};

// An array by window, whose elements the threads will set, with Windows::kPadding at both ends.
template <class T>
Buffer<T> padded_array(Call& call, size_t windows, T padding) {
  Buffer<T> array(windows + 2 * Windows::kPadding);
  touch_on_threads(call, std::span(array));
  std::fill_n(array.begin(), Windows::kPadding, padding);
  std::fill_n(array.end() - Windows::kPadding, Windows::kPadding, padding);
  return array;
}

}  // namespace

WindowStats window_stats(Call& call, std::span<const double> values, size_t length) {
  const size_t size = values.size() + SeriesSet::kPadding;
  WindowStats stats{Buffer<double>(size), Buffer<double>(size)};
  touch_on_threads(call, std::span(stats.means));
  touch_on_threads(call, std::span(stats.deviations));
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

Windows::Windows(Call& call, const SeriesValues& set, size_t length, Scale scale,
                 std::span<const uint8_t> is_filled)
    : set_(set), length_(length), scale_(scale) {
  for (size_t channel = 0; channel < set.channels(); ++channel) {
    const WindowStats stats = window_stats(call, set.values(channel), length);
    if (channel == 0) list(call, stats, is_filled);
    add_channel(call, stats);
  }
}

void Windows::list(Call& call, const WindowStats& stats, std::span<const uint8_t> is_filled) {
  const bool keeps_constant_apart = scale_ == Scale::kZscore && set_.channels() == 1;
  for (Position position = 0; position < set_.size(); ++position) {
    if (position % kWindowsPerCheck == 0) call.check();
    const double deviation = stats.deviations[position];
    if (std::isnan(deviation)) continue;
    if (deviation != 0 || !keeps_constant_apart) {
      positions_.push_back(position);
    } else if (!ends_filled(is_filled, position, length_)) {
      constant_positions_.push_back(position);
    }
  }
  if (set_.channels() > 1) bases_ = filled_buffer(call, size() + 2 * kPadding, 0.0);
  if (is_filled.empty()) return;
  is_barred_ = padded_array<uint8_t>(call, size(), 0);
  call.parallel_ranges(size(), kWindowsPerCheck, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i)
      is_barred_[kPadding + i] = ends_filled(is_filled, positions_[i], length_) ? 1 : 0;
  });
}

void Windows::add_channel(Call& call, const WindowStats& stats) {
  Channel& channel = channels_.emplace_back();
  channel.frames.resize(size());
  touch_on_threads(call, std::span(channel.frames));
  channel.restarts_before.resize(size() + 1);
  touch_on_threads(call, std::span(channel.restarts_before));
  for (size_t term = 0; term < term_count(scale_); ++term) {
    // With this weight, padding is farther from a window than any other window is.
    channel.terms[term] =
        padded_array(call, size(), term == kWeight && scale_ == Scale::kNone ? 1e305 : 0);
  }
  // A run of successive windows depends on no other. A task takes the runs that begin in its range.
  call.parallel_ranges(size(), 1 << 14, [&](size_t begin, size_t end, unsigned) {
    const auto end_of_run = [&](size_t window) -> size_t {
      return gallop(window, size(),
                    [&](size_t i) { return positions_[i] - i > positions_[window] - window; });
    };
    fill_runs(call, stats, begin == 0 ? 0 : end_of_run(begin - 1), end_of_run(end - 1));
  });
  for (size_t i = 0; i < size(); ++i) {
    if (i % kWindowsPerCheck == 0) call.check();
    if (std::exchange(channel.restarts_before[i], channel.restarts.size()) != 0)
      channel.restarts.push_back(i);
  }
  channel.restarts_before.back() = channel.restarts.size();
}

// Fills in the last channel, but for its restarts_before, which only marks the restarts with a 1.
void Windows::fill_runs(Call& call, const WindowStats& stats, size_t begin, size_t end) {
  // Under zscore each restart scales its window to the norm 1, and later ones may grow to this.
  constexpr double kLargestNorm = 0x1p100;
  const bool is_zscore = scale_ == Scale::kZscore;
  const double root = std::sqrt(static_cast<double>(length_));
  const double* values = set_.values(channels() - 1).data();
  Channel& channel = channels_.back();
  DriftBound drift(length_, set_.channels());
  // With this factor, a covariance is the amount to take from a mean squared difference. Under
  // zscore it is 0 just as long as the windows are constant.
  double factor = std::sqrt(2.0) / root;
  for (size_t i = begin; i < end; ++i) {
    if (i % kWindowsPerCheck == 0) call.check();
    const auto term = [&](Term which) -> double& { return channel.terms[which][kPadding + i]; };
    const Position at = positions_[i];
    const double mean = stats.means[at];
    const double deviation = stats.deviations[at];
    const double norm = deviation * root;
    const bool keeps_factor =
        !is_zscore || (factor == 0 ? norm == 0 : norm * factor <= kLargestNorm);
    const bool goes_on =
        i > begin && positions_[i - 1] + 1 == at && keeps_factor && drift.step_to(norm * factor);
    channel.restarts_before[i] = goes_on ? 0 : 1;
    if (goes_on) {
      const double entering = values[at + length_ - 1];
      term(kChange) = (entering - values[at - 1]) * factor / 2;
      term(kSwing) = (entering - values[at] - mean - stats.means[at - 1]) * factor;
    } else {
      if (is_zscore) factor = norm == 0 ? 0 : 1 / norm;
      drift.restart(norm * factor);
      term(kChange) = term(kSwing) = 0;
    }
    channel.frames[i] = {values[at], factor, -mean * factor};
    if (is_zscore) {
      term(kWeight) = norm == 0 ? 0 : 1 / (norm * factor);
      if (!bases_.empty() && norm != 0) bases_[kPadding + i] += (1 - kTieMargin) / 2;
    } else {
      term(kWeight) = deviation * deviation * (1 - kTieMargin);
      term(kOrigin) = values[at];
      term(kMean) = mean;
    }
  }
}

size_t Windows::restart_count() const {
  size_t count = 0;
  for (const Channel& channel : channels_) count += channel.restarts.size();
  return count;
}

size_t Windows::bytes() const {
  size_t total = 0;
  views([&](auto array) {
    total += array.size_bytes();
    return array.data();
  });
  return total;
}

Join::Join(const Windows& own, const Windows& other, size_t window_length, Scale window_scale)
    : rows(own), columns(other), length(window_length), scale(window_scale) {
  add_region(0, rows.size(), columns.size(), 0);
}

Join::Join(Call& call, const Windows& windows, size_t window_length, Scale window_scale,
           const SeriesValues& set, size_t exclusion, bool per_series)
    : rows(windows),
      columns(windows),
      length(window_length),
      scale(window_scale),
      first_allowed_(windows.size()) {
  const std::span<const Position> positions = windows.positions();
  Code series = 0;
  for (size_t first = 0, end = 0; first < positions.size(); first = end) {
    const Position region_end = per_series ? set.end(set.series_of(positions[first])) : set.size();
    end = gallop(first, positions.size(), [&](size_t i) { return positions[i] >= region_end; });
    size_t first_diagonal = SIZE_MAX;
    for (size_t row = first, column = first; row < end; ++row) {
      if (row % kWindowsPerCheck == 0) call.check();
      while (set.end(series) < positions[row]) ++series;
      const size_t last_overlapping = std::min<size_t>(positions[row] + exclusion, set.end(series));
      while (column < end && positions[column] <= last_overlapping) ++column;
      first_allowed_[row] = static_cast<int32_t>(column);
      if (column < end) first_diagonal = std::min(first_diagonal, column - row);
    }
    if (first_diagonal != SIZE_MAX) add_region(first, end, end, first_diagonal);
  }
}

void Join::add_region(size_t first_row, size_t end_row, size_t end_column, size_t first_diagonal) {
  const size_t height = end_row - first_row;
  const size_t diagonals =
      is_symmetric() ? height - first_diagonal : end_column + std::min(block_rows(), height) - 1;
  const size_t blocks = ceil_div(height, block_rows());
  regions_.push_back({tiles_, steps_, static_cast<int32_t>(first_row),
                      static_cast<int32_t>(end_row), static_cast<int32_t>(end_column),
                      static_cast<int32_t>(first_diagonal), static_cast<uint32_t>(blocks)});
  tiles_ += blocks * ceil_div(diagonals, kTileDiagonals);
  const size_t width = (is_symmetric() ? height / 2 : end_column) + kTileDiagonals;
  steps_ += static_cast<double>(height) * static_cast<double>(width);
}

double Join::share_before(uint64_t number) const {
  if (number >= tiles_) return 1;
  const Region* next = std::ranges::upper_bound(regions_, number, {}, &Region::first_tile);
  const Region& region = next[-1];
  const bool is_last = next == regions_.end();
  const double share =
      static_cast<double>(number - region.first_tile) /
      static_cast<double>((is_last ? tiles_ : next->first_tile) - region.first_tile);
  return std::lerp(region.steps_before, is_last ? steps_ : next->steps_before,
                   is_symmetric() ? share * (2 - share) : share) /
         steps_;
}

}  // namespace pgp::series
