// Mining level by level (Count Distribution; Agrawal and Shafer, 1996). Only what is frequent in
// the union grows, so no single shard can make the search explode.
#pragma once

#include <optional>

#include "core/shards/transport.h"

namespace pgp::shards {

// What every result holds, in codes.
struct Anchors {
  Buffer<Code> containing;  // sorted and distinct
  std::optional<Code> starts_with;
  std::optional<Code> ends_with;
};

// Throws 54000 if `found` frequent patterns make too large a result.
void check_found(const Call& call, uint64_t found, const Selection& selection);

// The frequent patterns, in no order. With top_k, the best k are among them.
PatternList mine_by_levels(Shards& shards, const Items& items, uint64_t least_count,
                           const Selection& selection, const Anchors& anchors,
                           uint64_t max_candidates);

}  // namespace pgp::shards
