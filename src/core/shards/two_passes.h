// Mining in two passes (Savasere, Omiecinski and Navathe, 1995): each shard sends as candidates
// the patterns that it has more often than its slack, and then counts the other shards' candidates.
#pragma once

#include <optional>

#include "core/shards/transport.h"

namespace pgp::shards {

// The frequent patterns of the sizes in `selection`, in no order. A small or skewed shard can have
// astronomically many above its slack when the union has few, so the result is empty if a shard has
// more than `max_candidates`.
std::optional<PatternList> mine_in_two_passes(Shards& shards, const Items& items,
                                              uint64_t least_count, const Selection& selection,
                                              uint64_t max_candidates);

}  // namespace pgp::shards
