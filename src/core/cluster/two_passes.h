// Mining in two passes (Savasere, Omiecinski and Navathe, 1995): each shard proposes what it has
// more often than its slack, and counts what only others proposed.
#pragma once

#include "core/cluster/shards.h"

namespace pgp::cluster {

// The frequent patterns of the sizes in `selection`, in no order. A small or skewed shard can have
// astronomically many above its slack when the union has few, so this gives nothing if one has more
// than `most_proposals`.
std::optional<PatternList> mine_in_two_passes(Shards& shards, const Items& items,
                                              uint64_t least_count, const Selection& selection,
                                              uint64_t most_proposals);

}  // namespace pgp::cluster
