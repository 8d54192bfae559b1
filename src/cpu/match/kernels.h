// The CPU's matching kernels, and their inner loops.
#pragma once

#include <array>

#include "core/match/bit_cutoff.h"
#include "core/match/quantizer.h"
#include "core/match/search.h"
#include "cpu/families.h"

namespace pgp::cpu::match {

// Reads the stored rows as they are, once for all of a few queries.
void scan(Call& call, std::span<const RowNumber> queries, Ranking& ranking);

// Searches for the queries, which ascend. With `may_give_up`, it returns those that it leaves to
// another kernel, since the boxes rule out too little or one thread would take too long.
Buffer<RowNumber> search_boxes(Call& call, const BoxTree& tree, std::span<const RowNumber> queries,
                               Ranking& ranking, bool may_give_up);

// Quantizes both sides, and compares all pairs as a matrix product does.
void search_in_tiles(Call& call, std::span<const RowNumber> queries, Ranking& ranking);

// Calls compare(first group, end group, first panel, end panel, thread) so that each group of
// queries meets each panel of rows once. A task has up to `most_groups`, and keeps a block of
// `block` panels in the second-level cache while they pass over it.
template <class Compare>
void for_each_block(Call& call, size_t groups, size_t most_groups, size_t panels, size_t block,
                    const Compare& compare) {
  const size_t wanted_tasks = 8 * call.threads();
  const size_t chunk = std::clamp<size_t>(groups / wanted_tasks, 1, most_groups);
  const size_t chunks = ceil_div(groups, chunk);
  const size_t parts = std::min(ceil_div(panels, block), ceil_div(wanted_tasks, chunks));
  call.parallel_for(chunks * parts, [&](size_t task, unsigned thread) {
    const size_t first = task % chunks * chunk;
    for (size_t begin = task / chunks * block; begin < panels; begin += parts * block) {
      compare(first, std::min(groups, first + chunk), begin, std::min(panels, begin + block),
              thread);
    }
  });
}

// A group or a panel holds its members' first column, then their second, and so on.
inline constexpr size_t kGroupQueries = 12;
inline constexpr size_t kPanelRows = 32;

// For each query of a group, a bit for each row of a panel.
using PanelHits = std::array<uint32_t, kGroupQueries>;

struct PanelRun {
  const float* group;
  const float* cutoffs;  // for each query; NaN lets nothing pass
  const float* panels;
  const float* biases;  // for each row
  size_t count;         // of panels
};

// Returns the first panel in which some score is within its query's cutoff, or run.count.
size_t find_hits(const Quantizer& quantizer, const PanelRun& run, PanelHits& hits);

// Writes those of the rows from `begin` to `end` that may be within `radius`, and returns their
// number.
size_t scan_bit_rows(Metric metric, const Rows& table, size_t begin, size_t end,
                     const BitWord* query, double radius, RowNumber* passed);

// A panel has some rows side by side, so that each lane of a vector has one: first their numbers of
// set bits, and then their bits, 32 at a time.
struct BitPanels {
  static constexpr size_t kRows = 32;

  explicit BitPanels(size_t width) : lanes(ceil_div(width, 32)) {}
  size_t size() const { return (1 + lanes) * kRows; }

  size_t lanes;  // that one row fills
};

// Lays out at most a panel's rows. The rest of the panel gets zeros.
void fill_bit_panel(const Rows& table, std::span<const RowNumber> rows, uint32_t* panel);

struct BitGroup {
  static constexpr size_t kQueries = 4;

  std::array<const BitWord*, kQueries> queries;
  std::array<BitCutoff, kQueries> cutoffs;
  std::array<uint32_t, kQueries> hits;  // a bit for each row of a panel
};

// Returns the first of `count` panels with a row that passes a cutoff, and sets the group's hits.
// Returns `count` if there is none.
size_t find_bit_hits(const BitPanels& layout, const uint32_t* panels, size_t count,
                     BitGroup& group);

}  // namespace pgp::cpu::match
