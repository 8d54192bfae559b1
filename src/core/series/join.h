// What the processors are given to find each window's nearest.
#pragma once

#include "core/series/tiles.h"

namespace pgp::series {

struct Nearest {
  double square;    // of the distance; under zscore, between windows of the norm 1
  uint32_t column;  // kNoCode if there is none
};

struct Join {
  bool is_symmetric() const { return &rows == &columns; }

  // `place` is as for Windows::view().
  template <class Place>
  Matrix matrix(const Place& place) const {
    Matrix matrix = shape();
    matrix.rows = rows.view(place);
    matrix.columns = is_symmetric() ? matrix.rows : columns.view(place);
    if (is_symmetric()) matrix.first_allowed = place(first_allowed);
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
