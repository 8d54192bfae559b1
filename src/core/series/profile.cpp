// The host's part of a matrix profile: preparing the windows, and making entries of their nearest.
#include "core/series/profile.h"

#include <limits>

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
  explicit DriftBound(size_t length) : fresh_steps_(std::sqrt(static_cast<double>(length))) {}

  void restart(double norm) {
    passed_ = 0;
    last_ = largest_ = norm * norm;
  }

  // Returns whether the error is still within its bound at the next window.
  bool step_to(double norm) {
    constexpr double kMostSteps = 0x1p18;
    const double square = norm * norm;
    passed_ += std::max(square, std::exchange(last_, square));
    largest_ = std::max(largest_, square);
    return passed_ + fresh_steps_ * largest_ <= kMostSteps * square;
  }

 private:
  double fresh_steps_;  // a fresh sum errs like so many steps
  double passed_ = 0;
  double last_ = 0;
  double largest_ = 0;
};

constexpr size_t kEntryGrain = 1 << 14;

class Profiler {
 public:
  Profiler(Call& call, const SeriesSet& set, const SeriesSet* other, const ProfileOptions& options)
      : call_(call), set_(set), options_(options), rows_(call, set, options.length, options.scale) {
    if (other != nullptr) other_.emplace(call, *other, options.length, options.scale);
  }

  // Finds the nearest for each of rows_.positions(), among columns().positions().
  Buffer<Nearest> join(Processors<Processor>& processors) const {
    Join join{rows_, columns(), options_.length, options_.scale, {}, 0};
    if (rows_.size() == 0 || columns().size() == 0) return {};
    Buffer<int32_t> first_allowed;
    if (join.is_symmetric()) {
      first_allowed.resize(rows_.size());
      join.first_diagonal = find_first_allowed(first_allowed);
      join.first_allowed = first_allowed;
      if (join.first_diagonal == rows_.size()) return {};
    }
    std::optional<Buffer<Nearest>> nearest =
        processors.pick(cost_of(call_, join)).find_nearest(join);
    if (!nearest) nearest = processors.cpu().find_nearest(join);
    call_.add_slices(1);
    return std::move(*nearest);
  }

  // Brings in the constant windows. As all zeros, they are 0 from each other and the root of the
  // length from any other window. `nearest` is empty if no row has one.
  Buffer<ProfileEntry> entries(std::span<const Nearest> nearest) const {
    const std::span<const Position> varied = rows_.positions();
    const std::span<const Position> constant = rows_.constant_positions();
    const auto length = static_cast<double>(options_.length);
    Buffer<ProfileEntry> entries(varied.size() + constant.size());
    const auto count_before = [](std::span<const Position> positions, Position position) {
      return std::ranges::lower_bound(positions, position) - positions.begin();
    };
    call_.parallel_ranges(varied.size(), kEntryGrain, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        ProfileEntry entry{varied[i], 0, HUGE_VAL};
        if (!nearest.empty() && nearest[i].column != kNoCode) {
          offer(entry, columns().positions()[nearest[i].column],
                nearest[i].square * (options_.scale == Scale::kZscore ? length : 1));
        }
        offer_first(entry, columns().constant_positions(), length);
        entries[i + count_before(constant, entry.position)] = entry;
      }
    });
    call_.parallel_ranges(constant.size(), kEntryGrain, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) {
        ProfileEntry entry{constant[i], 0, HUGE_VAL};
        offer_first(entry, columns().constant_positions(), 0);
        offer_first(entry, columns().positions(), length);
        entries[i + count_before(varied, entry.position)] = entry;
      }
    });
    return entries;
  }

 private:
  const Windows& columns() const { return other_ ? *other_ : rows_; }

  // Returns the first diagonal that has an allowed pair, or the number of rows if none has.
  size_t find_first_allowed(std::span<int32_t> first_allowed) const {
    const std::span<const Position> positions = rows_.positions();
    size_t first_diagonal = positions.size();
    size_t column = 0;
    for (size_t row = 0; row < positions.size(); ++row) {
      if (row % kEntryGrain == 0) call_.check();
      const Position end = set_.exclusion_zone(positions[row], options_.exclusion).end;
      while (column < positions.size() && positions[column] < end) ++column;
      first_allowed[row] = static_cast<int32_t>(column);
      if (column < positions.size()) first_diagonal = std::min(first_diagonal, column - row);
    }
    return first_diagonal;
  }

  void offer(ProfileEntry& entry, Position position, double square) const {
    const double distance = distance_of(square, options_.length, options_.scale);
    if (std::pair(distance, position) < std::pair(entry.distance, entry.nearest)) {
      entry = {entry.position, position, distance};
    }
  }

  // Offers the first that is allowed of some windows that are all equally far.
  void offer_first(ProfileEntry& entry, std::span<const Position> positions, double square) const {
    auto first = positions.begin();
    if (!other_ && !positions.empty()) {
      const auto [begin, end] = set_.exclusion_zone(entry.position, options_.exclusion);
      if (*first >= begin) first = std::ranges::lower_bound(positions, end);
    }
    if (first != positions.end()) offer(entry, *first, square);
  }

  Call& call_;
  const SeriesSet& set_;
  ProfileOptions options_;
  Windows rows_;
  std::optional<Windows> other_;
};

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

Windows::Windows(Call& call, const SeriesSet& set, size_t length, Scale scale)
    : set_(set), scale_(scale) {
  const WindowStats stats = window_stats(call, set.values(), length);
  for (Position position = 0; position < set.values().size(); ++position) {
    if (position % kWindowsPerCheck == 0) call.check();
    const double deviation = stats.deviations[position];
    if (std::isnan(deviation)) continue;
    const bool is_apart = deviation == 0 && scale == Scale::kZscore;
    (is_apart ? constant_positions_ : positions_).push_back(position);
  }
  frames_.resize(size());
  restarts_before_.resize(size() + 1);
  for (size_t term = 0; term < term_count(scale); ++term) {
    // With this weight, padding is farther from a window than any other window is.
    const double padding = term == kWeight && scale == Scale::kNone ? 1e305 : 0;
    terms_[term].resize(size() + 2 * kPadding);
    std::fill_n(terms_[term].begin(), kPadding, padding);
    std::fill_n(terms_[term].end() - kPadding, kPadding, padding);
  }
  fill(call, stats, length);
}

void Windows::fill(Call& call, const WindowStats& stats, size_t length) {
  // Under zscore each restart scales its window to the norm 1, and later ones may grow to this.
  constexpr double kLargestNorm = 0x1p100;
  const bool is_zscore = scale_ == Scale::kZscore;
  const double root = std::sqrt(static_cast<double>(length));
  const double* values = set_.values().data();
  DriftBound drift(length);
  // With this factor, a covariance is the amount to take from a mean squared difference.
  double factor = std::sqrt(2.0) / root;
  for (size_t i = 0; i < size(); ++i) {
    if (i % kWindowsPerCheck == 0) call.check();
    const auto term = [&](Term which) -> double& { return terms_[which][kPadding + i]; };
    const Position at = positions_[i];
    const double mean = stats.means[at];
    const double deviation = stats.deviations[at];
    const double norm = deviation * root;
    restarts_before_[i] = restarts_.size();
    if (i > 0 && positions_[i - 1] + 1 == at && (!is_zscore || norm * factor <= kLargestNorm) &&
        drift.step_to(norm * factor)) {
      const double entering = values[at + length - 1];
      term(kChange) = (entering - values[at - 1]) * factor / 2;
      term(kSwing) = (entering - values[at] - mean - stats.means[at - 1]) * factor;
    } else {
      if (is_zscore) factor = 1 / norm;
      drift.restart(norm * factor);
      restarts_.push_back(i);
      term(kChange) = term(kSwing) = 0;
    }
    frames_[i] = {values[at], factor, -mean * factor};
    if (is_zscore) {
      term(kWeight) = 1 / (norm * factor);
    } else {
      term(kWeight) = deviation * deviation * (1 - kTieMargin);
      term(kOrigin) = values[at];
      term(kMean) = mean;
    }
  }
  restarts_before_.back() = restarts_.size();
}

size_t Windows::bytes() const {
  size_t total = 0;
  view([&](auto array) {
    total += array.size_bytes();
    return array.data();
  });
  return total;
}

Buffer<ProfileEntry> profile_of(Call& call, Processors<Processor>& processors, const SeriesSet& set,
                                const SeriesSet* other, const ProfileOptions& options) {
  if (options.length > set.longest()) return {};
  const Profiler profiler(call, set, other, options);
  return profiler.entries(profiler.join(processors));
}

}  // namespace pgp::series
