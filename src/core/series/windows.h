// The windows of a matrix profile, prepared for the walk along the diagonals of the matrix of
// pairs.
//
// The covariance of two windows follows from that of the pair before it on its diagonal, with two
// multiply-adds of terms that each depend on one window only. This file computes those terms.
// Rounding errors add up along a diagonal, so it also marks the windows, called restarts, at which
// every diagonal sums its covariance afresh. They depend on the data alone, which gives every
// device the same bits. docs/internals/series.md derives the bound on the error.
#pragma once

#include <array>

#include "core/series/scale.h"
#include "core/series/series_set.h"
#include "core/series/window_stats.h"

namespace pgp::series {

// What a kernel needs of a window for each pair.
enum Term {
  kChange,  // half of the value that has entered less the one that has left
  kSwing,   // the sum of those two, each less its window's mean
  kWeight,  // under zscore the inverse of the norm, and otherwise the variance
  kOrigin,  // these two only for unscaled windows: the first value,
  kMean,    // and the mean less that
  kTermCount
};

constexpr size_t term_count(Scale scale) { return scale == Scale::kZscore ? kOrigin : kTermCount; }

template <Scale kScale, class V>
using Terms = std::array<V, term_count(kScale)>;

// Scores are lowered by this share of the windows' variances. The margin is far more than their
// usual error, so equal windows all score below 0, and the first of them is taken.
inline constexpr double kTieMargin = 0x1p-36;

// The arrays of some Windows, in host or GPU memory.
struct WindowsView {
  // The frame for a window's exact distance. Under zscore it gives the window the norm 1.
  PGP_HOST_DEVICE Frame<double> distance_frame(uint32_t window, Scale scale) const {
    if (scale == Scale::kNone) return {0, 1, 0};
    const Frame<double> frame = frames[window];
    const double weight = terms[kWeight][window];
    return {frame.origin, frame.factor * weight, frame.shift * weight};
  }

  const double* values;
  const Position* positions;
  const Frame<double>* frames;  // they centre a window, and scale it as its terms are
  std::array<const double*, kTermCount> terms;
  // The windows at which every diagonal starts afresh, and for each window how many come before it.
  const uint32_t* restarts;
  const uint32_t* restarts_before;
  int32_t count;
};

// The windows that take part, by position, numbered from 0.
class Windows {
 public:
  // The terms go on this far at both ends, with values that leave a covariance as it is.
  static constexpr size_t kPadding = 384;

  Windows(Call& call, const SeriesSet& set, size_t length, Scale scale);

  size_t size() const { return positions_.size(); }
  size_t restart_count() const { return restarts_.size(); }
  std::span<const Position> positions() const { return positions_; }
  // Under zscore constant windows have no correlation, and are kept apart.
  std::span<const Position> constant_positions() const { return constant_positions_; }

  // locate(array) is given each array as a span, and returns where the kernels find it.
  template <class Locate>
  WindowsView view(const Locate& locate) const {
    WindowsView view{locate(set_.values()),
                     locate(positions()),
                     locate(std::span<const Frame<double>>(frames_)),
                     {},
                     locate(std::span<const uint32_t>(restarts_)),
                     locate(std::span<const uint32_t>(restarts_before_)),
                     static_cast<int32_t>(size())};
    for (size_t term = 0; term < term_count(scale_); ++term) {
      view.terms[term] = locate(std::span<const double>(terms_[term])) + kPadding;
    }
    return view;
  }

  // The size of all the arrays of a view.
  size_t bytes() const;

 private:
  void fill(Call& call, const WindowStats& stats, size_t length);

  const SeriesSet& set_;
  Scale scale_;
  Buffer<Position> positions_;
  Buffer<Position> constant_positions_;
  Buffer<Frame<double>> frames_;
  std::array<Buffer<double>, kTermCount> terms_;
  Buffer<uint32_t> restarts_;
  Buffer<uint32_t> restarts_before_;
};

}  // namespace pgp::series
