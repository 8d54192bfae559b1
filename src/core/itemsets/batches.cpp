// Reshaping a batch so that it is counted faster: narrowing its bitmaps, and cutting it into tiles.
#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "core/exec/fresh_memory.h"
#include "core/itemsets/costs.h"

namespace pgp::itemsets {
namespace {

constexpr size_t kMaxStem = 6;
constexpr size_t kSlabWords = 128;

// The distinct beginnings of a batch's prefixes. A basket that holds no stem holds no prefix.
struct Stems {
  size_t length = 0;
  Buffer<uint32_t> prefixes;  // one for each stem
};

// The longest stems that take no more than `affordable` rows to intersect.
Stems choose_stems(const Batch& batch, double affordable) {
  Buffer<uint8_t> shared(batch.prefixes());
  std::array<size_t, kMaxStem + 1> sharing{};
  for (size_t i = 0; i < shared.size(); ++i) {
    ++sharing[shared[i] = std::min(batch.shared_rows(i), kMaxStem)];
  }
  Stems stems;
  for (size_t distinct = 0; stems.length < kMaxStem; ++stems.length) {
    distinct += sharing[stems.length];
    if (static_cast<double>(distinct * (stems.length + 1)) > affordable) break;
  }
  for (size_t i = 0; i < shared.size(); ++i) {
    if (shared[i] < stems.length) stems.prefixes.push_back(i);
  }
  return stems;
}

// Marks the baskets of one slab that hold a stem, and returns their number.
size_t mark_slab(const Context& context, const Bitmaps& bitmaps, const Batch& batch,
                 const Stems& stems, size_t begin, Word* marks) {
  const size_t words = std::min(kSlabWords, bitmaps.words() - begin);
  std::fill_n(marks + begin, words, 0);
  alignas(MemoryBlock::kAlignment) std::array<Word, kSlabWords> common;
  for (const uint32_t index : stems.prefixes) {
    context.call.check();
    const std::span<const uint32_t> prefix = batch.prefix(index);
    const Word* bits = bitmaps.row(prefix[0]) + begin;
    for (size_t i = 1; i < std::min(stems.length, prefix.size()); ++i) {
      context.kernels.intersect(common.data(), bits, bitmaps.row(prefix[i]) + begin, words);
      bits = common.data();
    }
    for (size_t word = 0; word < words; ++word) marks[begin + word] |= bits[word];
  }
  size_t marked = 0;
  for (size_t word = 0; word < words; ++word) marked += std::popcount(marks[begin + word]);
  return marked;
}

// Renumbers the rows that the batch names, and returns the old number of each.
Buffer<uint32_t> number_live_rows(const Batch& batch, Buffer<uint32_t>& numbers) {
  for (const uint32_t row : batch.prefix_rows) numbers[row] = 1;
  for (const Extension candidate : batch.candidates) numbers[candidate.row] = 1;
  Buffer<uint32_t> live;
  for (size_t row = 0; row < numbers.size(); ++row) {
    if (std::exchange(numbers[row], live.size()) != 0) live.push_back(row);
  }
  return live;
}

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

std::shared_ptr<Bitmaps> narrow(const Context& context, const Bitmaps& bitmaps, Batch& batch,
                                Location location) {
  const bool on_gpu = location == Location::kGpu;
  Call& call = context.call;
  const bool forced = context.overrides.always_narrow;
  const costs::Counting work{static_cast<double>(batch.prefixes()),
                             static_cast<double>(batch.candidates.size())};
  const Cost whole = costs::of_counting(context, work, bitmaps);
  const Cost fixed = costs::of_counting(context, work, 0, 0);
  const double at_stake = on_gpu ? whole.gpu + whole.upload - fixed.gpu : whole.cpu - fixed.cpu;
  // Looking costs a pass over the batch. The levels that follow share in the gain.
  if (!forced && at_stake < 2e-4 + batch.weight() * costs::kScanItem) return nullptr;
  const double row_seconds = bitmaps.blocks() * context.kernels.block_seconds * 2 / call.threads();
  const Stems stems = choose_stems(batch, forced ? 1e18 : at_stake / 2 / row_seconds);
  if (stems.length == 0) return nullptr;

  // One slab tells whether the rest are worth marking.
  constexpr double kWorthwhileShare = 0.7;
  Buffer<Word> marks(bitmaps.words());
  std::atomic<size_t> baskets = mark_slab(context, bitmaps, batch, stems, 0, marks.data());
  const size_t sampled = std::min(bitmaps.baskets(), kSlabWords * kWordBits);
  const double share = static_cast<double>(baskets) / sampled;
  // Bitmaps that pass through the GPU in slices gain from every row that is dropped.
  const bool rows_matter = on_gpu && !bitmaps.is_on_gpu();
  if (!forced && !rows_matter && share > kWorthwhileShare) return nullptr;

  Buffer<uint32_t> numbers(bitmaps.rows(), 0);
  const Buffer<uint32_t> live = number_live_rows(batch, numbers);
  const double row_share = rows_matter ? static_cast<double>(live.size()) / bitmaps.rows() : 1;
  const size_t bytes = Bitmaps::bytes_for(live.size(), share * bitmaps.baskets());
  const double seconds = live.size() * bitmaps.words() * costs::kCompressWord / call.threads() +
                         (on_gpu ? call.gpu_profile().upload_seconds(bytes) : 0);
  if (!forced && (share * row_share > kWorthwhileShare || seconds > at_stake)) return nullptr;

  call.parallel_for(ceil_div(bitmaps.words(), kSlabWords) - 1, [&](size_t slab, unsigned) {
    baskets += mark_slab(context, bitmaps, batch, stems, (slab + 1) * kSlabWords, marks.data());
  });
  if (Bitmaps::bytes_for(live.size(), baskets) > call.available_for(workspace::kNarrowedBitmaps))
    return nullptr;
  auto narrowed = std::make_shared<Bitmaps>();
  narrowed->reset(live.size(), baskets);
  call.parallel_for(live.size(), [&](size_t row, unsigned) {
    narrowed->items()[row] = bitmaps.items()[live[row]];
    context.kernels.compress({narrowed->row(row), narrowed->stride()}, bitmaps.row(live[row]),
                             marks.data(), bitmaps.words());
  });
  for (uint32_t& row : batch.prefix_rows) row = numbers[row];
  for (Extension& candidate : batch.candidates) candidate.row = numbers[candidate.row];
  return narrowed;
}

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
