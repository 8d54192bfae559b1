// The index's kernels: scoring panels for a batch of queries, and gathering their lists.
#pragma once

#include "core/index/search.h"
#include "cuda/match/candidates.h"

namespace pgp::gpu::index {

// A block scores this many panels, a warp for each.
inline constexpr uint32_t kTilePanels = 8;
inline constexpr uint32_t kTileRows = kTilePanels * PanelLayout::kRows;

// A thread scores its row for a group of queries, which has either one or this many.
inline constexpr uint32_t kGroupQueries = 8;

struct QueryHead {
  QueryTerms terms;
  uint32_t first_condition;
  uint32_t conditions;
};

struct ScoringArgs {
  const std::byte* panels = nullptr;
  PanelLayout layout;
  uint32_t panel_count = 0;
  match::Shuffle tiles{1};
  uint32_t group_size = 1;
  // For each group and each quad, that quad of every query in the group: four integers, floats or
  // bytes of bits.
  const void* quads = nullptr;
  const float* centre = nullptr;
  const QueryHead* heads = nullptr;
  const Condition* conditions = nullptr;
  const KeyRange* ranges = nullptr;
};

// Appends the rows of some tiles that pass a query's filter and cutoff to that query's list.
void score_tiles(Call& call, match::Form form, const ScoringArgs& args, size_t first_tile,
                 size_t end_tile, const match::ScoreLists& lists);

// Gives each list 1 + `most_rows` entries of `gathered`. The first has the list's cutoff as its
// score and the list's length as its slot, and the list follows as far as it fits.
void gather_lists(Call& call, const match::ScoreLists& lists, uint32_t most_rows, Scored* gathered);

}  // namespace pgp::gpu::index
