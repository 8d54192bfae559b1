// What the itemset algorithms ask of a device.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/exec/call.h"
#include "core/itemsets/baskets.h"

namespace pgp::itemsets {

// Candidates, grouped by the prefix that they extend. No prefix is empty or without a candidate.
// Counting is fastest when neighbouring prefixes begin alike.
struct Batch {
  static constexpr size_t kMaxCandidatesOfPrefix = size_t{1} << 15;

  Buffer<uint32_t> prefix_starts{1, 0};
  Buffer<uint32_t> prefix_rows;
  Buffer<uint32_t> candidate_starts{1, 0};
  Buffer<Extension> candidates;

  size_t prefixes() const { return prefix_starts.size() - 1; }
  // What Processor::batch_limit bounds.
  size_t weight() const { return prefix_rows.size() + candidates.size(); }
  std::span<const uint32_t> prefix(size_t index) const {
    return {prefix_rows.data() + prefix_starts[index],
            prefix_rows.data() + prefix_starts[index + 1]};
  }
  std::span<Extension> candidates_of(size_t index) {
    return {candidates.data() + candidate_starts[index],
            candidates.data() + candidate_starts[index + 1]};
  }
  // The leading rows that a prefix has in common with the one before it.
  size_t shared_rows(size_t index) const {
    if (index == 0) return 0;
    const std::span<const uint32_t> own = prefix(index);
    return std::ranges::mismatch(own, prefix(index - 1)).in1 - own.begin();
  }
  // Makes a prefix of the rows and candidates that were appended since the last one.
  void end_prefix() {
    prefix_starts.push_back(prefix_rows.size());
    candidate_starts.push_back(candidates.size());
  }
};

// Positions in a list of items, the lower one first.
struct Pair {
  uint32_t first;
  uint32_t second;
  uint32_t count;
};

struct PairQuery {
  std::span<const Code> items;
  uint32_t least_count;
  double occurrences;  // about how many pairs of `items` the baskets hold
};

class Processor : public ProcessorBase {
 public:
  // The number of baskets that hold each item.
  virtual Buffer<uint32_t> count_items(const Baskets& baskets) = 0;

  // The frequent pairs in any order, counted straight from the baskets, or nothing if this
  // processor would rather count them over bitmaps.
  virtual std::optional<Buffer<Pair>> count_pairs(const Baskets& /*baskets*/,
                                                  const PairQuery& /*query*/) {
    return std::nullopt;
  }

  // A batch ends with the prefix that takes the batch's weight to this limit.
  virtual size_t batch_limit() const = 0;
  // Adds to each candidate's count the baskets that hold it and its prefix.
  virtual void count(const Bitmaps& bitmaps, Batch& batch) = 0;

  // For each prefix, its candidates' rows cut down to the `counts` baskets that hold it, which may
  // take any order. The prefixes' results lie end to end, each as in Bitmaps of so many baskets.
  // Returns nothing if this processor leaves that to the depth-first search.
  virtual std::optional<Buffer<Word>> compress(const Bitmaps& /*bitmaps*/, const Batch& /*batch*/,
                                               std::span<const uint32_t> /*counts*/) {
    return std::nullopt;
  }
};

// Makes the searches take ways that small inputs would not, for tests and measurements.
struct Overrides {
  enum class Strategy { kAuto, kLevelWise, kDepthFirst, kProjection };

  Strategy strategy = Strategy::kAuto;
  size_t batch_limit = SIZE_MAX;
  bool always_narrow = false;
  bool always_spare_twins = false;
};

// What a call computes with.
struct Context {
  Call& call;
  Processors<Processor>& processors;
  const BitKernels& kernels;
  Overrides overrides{};

  size_t batch_limit(const Processor& processor) const {
    constexpr size_t kBytesPerWeight = 16;
    const size_t affordable =
        std::max<size_t>(call.available_for(workspace::kCandidateBatch) / kBytesPerWeight, 1024);
    return std::min({processor.batch_limit(), affordable, overrides.batch_limit});
  }
};

// Makes bitmaps of just the rows that `batch` names, without the baskets that hold none of its
// prefixes. The new bitmaps serve the batch, whose rows are renumbered, and all that extends it.
// Returns null and leaves the batch alone if making them would not pay.
std::shared_ptr<Bitmaps> narrow(const Context& context, const Bitmaps& bitmaps, Batch& batch,
                                Location location);

// A batch as tiles of a matrix product: prefixes by the items that extend any of them.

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
