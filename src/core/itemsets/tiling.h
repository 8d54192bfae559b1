// A batch as tiles of a matrix product: prefixes by the items that extend any of them.
#pragma once

#include "core/itemsets/itemset_processor.h"

namespace pgp::itemsets {

struct Tile {
  static constexpr uint32_t kPrefixes = 32;
  static constexpr uint32_t kColumns = 64;

  uint32_t first_prefix;
  uint32_t prefixes;
  uint32_t shared_rows;  // with which all its prefixes begin
  uint32_t longest_prefix;
  uint32_t first_column;
  uint32_t columns;
  uint32_t first_cell;
  uint32_t cells;
};

// An element of a tile that is a candidate.
struct Cell {
  uint32_t position : 11;   // prefix * Tile::kColumns + column
  uint32_t candidate : 21;  // counted from the first of the tile's first prefix
};
static_assert(Tile::kPrefixes * Tile::kColumns <= 1 << 11 &&
              Tile::kPrefixes * Batch::kMaxCandidatesOfPrefix <= 1 << 21);

struct Tiling {
  Buffer<Tile> tiles;
  Buffer<uint32_t> columns;  // rows of the bitmaps
  Buffer<Cell> cells;        // one for each candidate
};

// The batch's rows are below `rows`.
Tiling tile(Call& call, const Batch& batch, size_t rows);

}  // namespace pgp::itemsets
