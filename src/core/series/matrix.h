// The matrix of all pairs of windows, in which the processors find each window's nearest. It is cut
// into tiles along its diagonals.
#pragma once

#include <algorithm>

#include "core/series/windows.h"

namespace pgp::series {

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
