// cluster_mine_itemsets and cluster_mine_episodes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/shards/transport.h"

namespace pgp::shards {

struct Query {
  Thresholds thresholds{};
  Selection selection{};
  // The same items must be in the shards' own arguments.
  std::vector<std::string> containing{};
  std::optional<std::string> starts_with{};
  std::optional<std::string> ends_with{};
  // The limit for each shard in the first of two passes; 0 chooses.
  uint64_t max_candidates = 0;
};

struct Found {
  Items items;           // as the caller sees them
  PatternList patterns;  // in the order of ranks_before
};

// What the plain function finds in the union of the shards. Throws 54000 past max_results.
Found mine(Shards& shards, const Query& query);

}  // namespace pgp::shards
