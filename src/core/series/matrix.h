// What the processors are given for a matrix profile: the windows, and the matrix of their pairs.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "core/exec/call.h"
#include "core/memory/buffer.h"
#include "core/series/scale.h"
#include "core/series/series_set.h"

namespace pgp::series {

// The windows of a matrix profile, prepared for the walk along the diagonals of the matrix of
// pairs.
//
// The covariance of two windows follows from that of the pair before it on its diagonal, with two
// multiply-adds of terms that each depend on one window only. This file computes those terms.
// Rounding errors add up along a diagonal, so it also marks the windows, called restarts, at which
// every diagonal sums its covariance afresh. They depend on the data alone, which gives every
// device the same bits. docs/internals/series.md derives the bound on the error.

// The mean and deviation of every window, in time independent of its length.

// The statistics by position. Both are NaN where there is no window, which includes some padding at
// the end.
struct WindowStats {
  Buffer<double> means;       // less the window's first value
  Buffer<double> deviations;  // of the population; 0 for a constant window
};

// A window's statistics are summed from its own values alone, so nothing outside it can spoil them.
WindowStats window_stats(Call& call, std::span<const double> values, size_t length);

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

// The matrix of all pairs of windows, in which the processors find each window's nearest. It is cut
// into tiles along its diagonals.

inline constexpr int32_t kTileDiagonals = 256;

// A fresh sum over two windows is made of this many interleaved sums, which are then added by
// halves: one for each lane of a warp.
inline constexpr uint32_t kPartialSums = 32;

// A candidate for a window's nearest: the upper half of its score, or 0 for a negative one, and
// then its number. The least key wins, in whatever order they come. Keys also sort as doubles.
using Key = uint64_t;
inline constexpr Key kNoKey = 0x7fef'ffff'ffff'ffff;

// The rows from `first_row` on, each with kTileDiagonals columns from row + diagonal on.
struct Tile {
  int32_t first_row;
  int32_t end_row;
  int32_t diagonal;
};

// Each row is a window whose nearest is sought among the columns. If both are the same windows,
// only the pairs above the main diagonal are visited, and each serves its column too.
struct Matrix {
  PGP_HOST_DEVICE bool is_symmetric() const { return first_allowed != nullptr; }

  PGP_HOST_DEVICE uint64_t tiles() const { return uint64_t{blocks} * bands; }

  // Successive tiles lie in different rows, and those near the main diagonal come first. So threads
  // seldom meet, and each finds good keys already there. A tile may be empty.
  PGP_HOST_DEVICE Tile tile(uint64_t number) const {
    const auto top = static_cast<int64_t>(number % blocks * block_rows);
    const int64_t bottom = std::min<int64_t>(top + block_rows, rows.count);
    const int64_t diagonal = static_cast<int64_t>(number / blocks * kTileDiagonals) +
                             (is_symmetric() ? first_diagonal : 1 - bottom);
    return {static_cast<int32_t>(std::max(top, 1 - kTileDiagonals - diagonal)),
            static_cast<int32_t>(std::min(bottom, columns.count - diagonal)),
            static_cast<int32_t>(diagonal)};
  }

  // The share of the pairs that lie in the tiles before the one of this number.
  double share_before(uint64_t number) const {
    const double share = std::min(1.0, static_cast<double>(number) / static_cast<double>(tiles()));
    return is_symmetric() ? share * (2 - share) : share;
  }

  // Whether any of a tile's rows from `begin` to `end` needs for_each_restart().
  PGP_HOST_DEVICE bool has_restarts(const Tile& tile, int32_t begin, int32_t end) const {
    return begin == tile.first_row || rows.restarts_before[begin] != rows.restarts_before[end] ||
           columns.restarts_before[clamped(begin + tile.diagonal)] !=
               columns.restarts_before[clamped(end - 1 + tile.diagonal + kTileDiagonals)];
  }

  // Calls visit(column) for each pair of a tile's row whose covariance is summed afresh. A step to
  // a restart changes nothing, and the kernels take none to a tile's first row.
  template <class Visit>
  PGP_HOST_DEVICE void for_each_restart(const Tile& tile, int32_t row, const Visit& visit) const {
    const bool takes_all =
        row == tile.first_row || rows.restarts_before[row] != rows.restarts_before[row + 1];
    const uint32_t first = clamped(row + tile.diagonal);
    const uint32_t last = clamped(row + tile.diagonal + kTileDiagonals);
    const uint32_t end = takes_all ? last : columns.restarts_before[last];
    for (uint32_t i = takes_all ? first : columns.restarts_before[first]; i < end; ++i) {
      visit(static_cast<int32_t>(takes_all ? i : columns.restarts[i]));
    }
  }

  PGP_HOST_DEVICE int32_t clamped(int32_t column) const {
    return std::max(0, std::min(column, columns.count));
  }

  WindowsView rows;
  WindowsView columns;
  // For each row of a symmetric matrix, the first later window that does not overlap it.
  const int32_t* first_allowed;
  int32_t first_diagonal;
  uint32_t length;
  uint32_t block_rows;
  uint32_t blocks;
  uint32_t bands;
};

struct Nearest {
  double square;    // of the distance; under zscore, between windows of the norm 1
  uint32_t column;  // kNoCode if there is none
};

struct Join {
  bool is_symmetric() const { return &rows == &columns; }

  // `locate` is as for Windows::view().
  template <class Locate>
  Matrix matrix(const Locate& locate) const {
    Matrix matrix = shape();
    matrix.rows = rows.view(locate);
    matrix.columns = is_symmetric() ? matrix.rows : columns.view(locate);
    if (is_symmetric()) matrix.first_allowed = locate(first_allowed);
    return matrix;
  }

  size_t bytes() const {
    return rows.bytes() + (is_symmetric() ? first_allowed.size_bytes() : columns.bytes());
  }

  // Every diagonal starts afresh at the top of a block, which is cheap beside the steps through it.
  // The blocks decide how sums are rounded, so their size depends on neither the device nor the
  // threads.
  size_t block_rows() const { return std::max<size_t>(4096, 32 * length); }

  Matrix shape() const {
    const size_t diagonals = is_symmetric()
                                 ? columns.size() - first_diagonal
                                 : columns.size() + std::min(block_rows(), rows.size()) - 1;
    return {.rows = {},
            .columns = {},
            .first_allowed = nullptr,
            .first_diagonal = static_cast<int32_t>(first_diagonal),
            .length = static_cast<uint32_t>(length),
            .block_rows = static_cast<uint32_t>(block_rows()),
            .blocks = static_cast<uint32_t>(ceil_div(rows.size(), block_rows())),
            .bands = static_cast<uint32_t>(ceil_div(diagonals, kTileDiagonals))};
  }

  const Windows& rows;  // neither is empty
  const Windows& columns;
  size_t length;
  Scale scale;
  // These two members are as in Matrix.
  std::span<const int32_t> first_allowed;
  size_t first_diagonal;
};

}  // namespace pgp::series
