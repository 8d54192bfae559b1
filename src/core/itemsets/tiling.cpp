#include "core/itemsets/tiling.h"

#include <algorithm>
#include <vector>

#include "core/exec/fresh_memory.h"

namespace pgp::itemsets {
namespace {

// One thread's tiles, whose first_column counts from its own first.
struct alignas(64) Part {
  Buffer<Tile> tiles;
  Buffer<uint32_t> columns;
  Buffer<uint32_t> column_of;  // by row; kNoCode between bands
};

// Makes the tiles of the prefixes from `first` to `end`.
void tile_band(const Batch& batch, uint32_t first, uint32_t end, Part& part, Cell* cells) {
  Tile band{};
  band.first_prefix = first;
  band.prefixes = end - first;
  band.shared_rows = batch.prefix(first).size();
  for (uint32_t prefix = first; prefix < end; ++prefix) {
    band.longest_prefix = std::max<size_t>(band.longest_prefix, batch.prefix(prefix).size());
    if (prefix > first) {
      band.shared_rows = std::min<size_t>(band.shared_rows, batch.shared_rows(prefix));
    }
  }

  const uint32_t first_candidate = batch.candidate_starts[first];
  const size_t first_tile = part.tiles.size();
  const size_t first_column = part.columns.size();
  for (uint32_t index = first_candidate; index < batch.candidate_starts[end]; ++index) {
    const uint32_t row = batch.candidates[index].row;
    uint32_t& column = part.column_of[row];
    if (column == kNoCode) {
      column = part.columns.size() - first_column;
      band.first_column = part.columns.size();
      if (column % Tile::kColumns == 0) part.tiles.push_back(band);
      ++part.tiles.back().columns;
      part.columns.push_back(row);
    }
    ++part.tiles[first_tile + column / Tile::kColumns].cells;
  }

  const std::span tiles = std::span(part.tiles).subspan(first_tile);
  uint32_t next_cell = first_candidate;
  for (Tile& own : tiles) {
    own.first_cell = next_cell;
    next_cell += std::exchange(own.cells, 0);
  }
  for (uint32_t prefix = first, index = first_candidate; prefix < end; ++prefix) {
    for (; index < batch.candidate_starts[prefix + 1]; ++index) {
      const uint32_t column = part.column_of[batch.candidates[index].row];
      Tile& own = tiles[column / Tile::kColumns];
      cells[own.first_cell + own.cells++] = {
          (prefix - first) * Tile::kColumns + column % Tile::kColumns, index - first_candidate};
    }
  }
  for (const uint32_t row : std::span(part.columns).subspan(first_column)) {
    part.column_of[row] = kNoCode;
  }
}

}  // namespace

Tiling tile(Call& call, const Batch& batch, size_t rows) {
  Tiling tiling;
  tiling.cells.resize(batch.candidates.size());
  touch_on_threads(call, std::span(tiling.cells));
  std::vector<Part> parts(call.threads());
  const size_t bands = ceil_div(batch.prefixes(), Tile::kPrefixes);
  const size_t grain = ceil_div(bands * 8192, batch.weight()) * Tile::kPrefixes;
  call.parallel_ranges(batch.prefixes(), grain, [&](size_t begin, size_t end, unsigned thread) {
    Part& part = parts[thread];
    if (part.column_of.empty()) part.column_of.assign(rows, kNoCode);
    for (size_t first = begin; first < end; first += Tile::kPrefixes) {
      tile_band(batch, first, std::min(first + Tile::kPrefixes, end), part, tiling.cells.data());
    }
  });
  for (Part& part : parts) {
    for (Tile& own : part.tiles) own.first_column += tiling.columns.size();
    tiling.tiles.append(part.tiles);
    tiling.columns.append(part.columns);
  }
  return tiling;
}

}  // namespace pgp::itemsets
