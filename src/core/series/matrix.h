// What the processors are given for a matrix profile: the windows, and the matrix of their pairs.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "core/base/bisect.h"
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

// The arrays of one channel of some Windows, in host or GPU memory.
struct WindowsView {
  PGP_HOST_DEVICE bool bars(int32_t window) const {
    return is_barred != nullptr && is_barred[window] != 0;
  }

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
  // With several channels, what a window adds to the score of each of its pairs; see add_score().
  const double* bases;
  // 1 for a window that may be no other's nearest, and otherwise 0. Null if there is none.
  const uint8_t* is_barred;
  int32_t count;
};

// Whether a window begins or ends on a filled point. `is_filled` is by position, or empty.
inline bool ends_filled(std::span<const uint8_t> is_filled, Position position, size_t length) {
  return !is_filled.empty() && (is_filled[position] | is_filled[position + length - 1]) != 0;
}

// The windows that take part, by position, numbered from 0.
class Windows {
 public:
  // The terms go on this far at both ends, with values that leave a covariance as it is.
  static constexpr size_t kPadding = 384;

  // A window for which ends_filled() holds is barred. It keeps its place in the matrix, since a gap
  // there would make the next window a restart.
  Windows(Call& call, const SeriesValues& set, size_t length, Scale scale,
          std::span<const uint8_t> is_filled = {});

  size_t size() const { return positions_.size(); }
  size_t channels() const { return channels_.size(); }
  // Of all channels together.
  size_t restart_count() const;
  std::span<const Position> positions() const { return positions_; }
  // Under zscore constant windows of one channel have no correlation, and are kept apart.
  std::span<const Position> constant_positions() const { return constant_positions_; }
  bool is_barred(size_t window) const {
    return !is_barred_.empty() && is_barred_[kPadding + window] != 0;
  }

  // A view of each channel. locate(array) is given each array as a span, and returns where the
  // kernels find it.
  template <class Locate>
  Buffer<WindowsView> views(const Locate& locate) const {
    const auto padded = [&]<class T>(const Buffer<T>& array) -> const T* {
      return array.empty() ? nullptr : locate(std::span<const T>(array)) + kPadding;
    };
    WindowsView view{};
    const double* values = locate(set_.all_values());
    view.positions = locate(positions());
    view.bases = padded(bases_);
    view.is_barred = padded(is_barred_);
    view.count = static_cast<int32_t>(size());
    Buffer<WindowsView> all;
    for (const Channel& channel : channels_) {
      view.values = values + all.size() * set_.stride();
      view.frames = locate(std::span<const Frame<double>>(channel.frames));
      view.restarts = locate(std::span<const uint32_t>(channel.restarts));
      view.restarts_before = locate(std::span<const uint32_t>(channel.restarts_before));
      for (size_t term = 0; term < kTermCount; ++term)
        view.terms[term] = padded(channel.terms[term]);
      all.push_back(view);
    }
    return all;
  }

  // The size of all the arrays of the views.
  size_t bytes() const;

 private:
  struct Channel {
    Buffer<Frame<double>> frames;
    std::array<Buffer<double>, kTermCount> terms;
    Buffer<uint32_t> restarts;
    Buffer<uint32_t> restarts_before;
  };

  void list(Call& call, const WindowStats& stats, std::span<const uint8_t> is_filled);
  void add_channel(Call& call, const WindowStats& stats);
  void fill_runs(Call& call, const WindowStats& stats, size_t begin, size_t end);

  const SeriesValues& set_;
  size_t length_;
  Scale scale_;
  Buffer<Position> positions_;
  Buffer<Position> constant_positions_;
  Buffer<double> bases_;
  Buffer<uint8_t> is_barred_;
  Vector<Channel> channels_;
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

// The rows from `first_row` on, each with kTileDiagonals columns from row + diagonal on, as far as
// those come before `end_column`.
struct Tile {
  PGP_HOST_DEVICE int32_t clamped(int32_t column) const {
    return std::max(0, std::min(column, end_column));
  }

  int32_t first_row;
  int32_t end_row;
  int32_t diagonal;
  int32_t end_column;
};

// A part of the matrix whose pairs are visited: all of it, or the square of one series. Its tiles
// lie in blocks of rows and in bands of diagonals.
struct Region {
  uint64_t first_tile;
  double steps_before;  // through the pairs of the regions before it
  int32_t first_row;
  int32_t end_row;
  int32_t end_column;
  int32_t first_diagonal;  // with an allowed pair, in a symmetric matrix
  uint32_t blocks;
};

// Each row is a window whose nearest is sought among the columns. If both are the same windows,
// only the pairs above the main diagonal are visited, and each serves its column too. Each channel
// has a Matrix of its own, and they differ only in their views.
struct Matrix {
  PGP_HOST_DEVICE bool is_symmetric() const { return first_allowed != nullptr; }

  // Successive tiles lie in different rows, and those near the main diagonal come first. So threads
  // seldom meet, and each finds good keys already there. A tile may be empty.
  PGP_HOST_DEVICE Tile tile(uint64_t number) const {
    const auto is_beyond = [&](uint32_t next) { return regions[next].first_tile > number; };
    const Region region = regions[bisect(1U, region_count, is_beyond) - 1];
    const uint64_t own = number - region.first_tile;
    const int64_t top = region.first_row + static_cast<int64_t>(own % region.blocks * block_rows);
    const int64_t bottom = std::min<int64_t>(top + block_rows, region.end_row);
    const int64_t diagonal = static_cast<int64_t>(own / region.blocks * kTileDiagonals) +
                             (is_symmetric() ? region.first_diagonal : 1 - bottom);
    return {static_cast<int32_t>(std::max(top, 1 - kTileDiagonals - diagonal)),
            static_cast<int32_t>(std::min(bottom, region.end_column - diagonal)),
            static_cast<int32_t>(diagonal), region.end_column};
  }

  // Whether any of a tile's rows from `begin` to `end` needs for_each_restart().
  PGP_HOST_DEVICE bool has_restarts(const Tile& tile, int32_t begin, int32_t end) const {
    return begin == tile.first_row || rows.restarts_before[begin] != rows.restarts_before[end] ||
           columns.restarts_before[tile.clamped(begin + tile.diagonal)] !=
               columns.restarts_before[tile.clamped(end - 1 + tile.diagonal + kTileDiagonals)];
  }

  PGP_HOST_DEVICE bool restarts_all(const Tile& tile, int32_t row) const {
    return row == tile.first_row || rows.restarts_before[row] != rows.restarts_before[row + 1];
  }

  // Calls visit(column) for each pair of a tile's row whose covariance is summed afresh. A step to
  // a restart changes nothing, and the kernels take none to a tile's first row.
  template <class Visit>
  PGP_HOST_DEVICE void for_each_restart(const Tile& tile, int32_t row, const Visit& visit) const {
    const bool takes_all = restarts_all(tile, row);
    const uint32_t first = tile.clamped(row + tile.diagonal);
    const uint32_t last = tile.clamped(row + tile.diagonal + kTileDiagonals);
    const uint32_t end = takes_all ? last : columns.restarts_before[last];
    for (uint32_t i = takes_all ? first : columns.restarts_before[first]; i < end; ++i) {
      visit(static_cast<int32_t>(takes_all ? i : columns.restarts[i]));
    }
  }

  WindowsView rows;
  WindowsView columns;
  // For each row of a symmetric matrix, the first later window that does not overlap it.
  const int32_t* first_allowed;
  const Region* regions;
  uint32_t region_count;
  uint32_t length;
  uint32_t block_rows;
  uint32_t channels;
  uint64_t tiles;
};

struct Nearest {
  double square;    // of the distance; under zscore, between windows of the norm 1
  uint32_t column;  // kNoCode if there is none
};

class Join {
 public:
  // Seeks each row's nearest among all columns. Neither is empty.
  Join(const Windows& own, const Windows& other, size_t window_length, Scale window_scale);
  // Seeks it among the rows that lie more than `exclusion` away, or in another series of `set`
  // unless `per_series`.
  Join(Call& call, const Windows& windows, size_t window_length, Scale window_scale,
       const SeriesValues& set, size_t exclusion, bool per_series);

  bool is_symmetric() const { return &rows == &columns; }
  uint64_t tiles() const { return tiles_; }
  std::span<const Region> regions() const { return regions_; }
  // The pairs that the tiles step through.
  double steps() const { return steps_; }
  // About what share of those lies in the tiles before the one of this number.
  double share_before(uint64_t number) const;

  // A matrix for each channel. `locate` is as for Windows::views().
  template <class Locate>
  Buffer<Matrix> matrices(const Locate& locate) const {
    const Buffer<WindowsView> own = rows.views(locate);
    const Buffer<WindowsView> other =
        is_symmetric() ? Buffer<WindowsView>() : columns.views(locate);
    Matrix matrix{.rows = {},
                  .columns = {},
                  .first_allowed =
                      is_symmetric() ? locate(std::span<const int32_t>(first_allowed_)) : nullptr,
                  .regions = locate(regions()),
                  .region_count = static_cast<uint32_t>(regions_.size()),
                  .length = static_cast<uint32_t>(length),
                  .block_rows = static_cast<uint32_t>(block_rows()),
                  .channels = static_cast<uint32_t>(own.size()),
                  .tiles = tiles_};
    Buffer<Matrix> all;
    for (size_t channel = 0; channel < own.size(); ++channel) {
      matrix.rows = own[channel];
      matrix.columns = (is_symmetric() ? own : other)[channel];
      all.push_back(matrix);
    }
    return all;
  }

  size_t bytes() const {
    return rows.bytes() + regions().size_bytes() +
           (is_symmetric() ? rows.size() * sizeof(int32_t) : columns.bytes());
  }

  // Every diagonal starts afresh at the top of a block, which is cheap beside the steps through it.
  // The blocks decide how sums are rounded, so their size depends on neither the device nor the
  // threads.
  size_t block_rows() const { return std::max<size_t>(4096, 32 * length); }

  const Windows& rows;
  const Windows& columns;
  const size_t length;
  const Scale scale;

 private:
  void add_region(size_t first_row, size_t end_row, size_t end_column, size_t first_diagonal);

  Buffer<int32_t> first_allowed_;  // as in Matrix
  Buffer<Region> regions_;
  uint64_t tiles_ = 0;
  double steps_ = 0;
};

}  // namespace pgp::series
