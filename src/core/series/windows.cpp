#include "core/series/windows.h"

namespace pgp::series {
namespace {

constexpr size_t kGrain = 1 << 16;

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

}  // namespace

Windows::Windows(Call& call, const SeriesSet& set, size_t length, Scale scale)
    : set_(set), scale_(scale) {
  const WindowStats stats = window_stats(call, set.values(), length);
  for (Position position = 0; position < set.values().size(); ++position) {
    if (position % kGrain == 0) call.check();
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
    if (i % kGrain == 0) call.check();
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

}  // namespace pgp::series
