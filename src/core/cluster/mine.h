// cluster_mine_itemsets and cluster_mine_episodes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/cluster/shards.h"

namespace pgp::cluster {

struct Query {
  Thresholds thresholds{};
  Selection selection{};
  // The shards' own searches must have these too.
  std::vector<std::string> containing{};
  std::optional<std::string> starts_with{};
  std::optional<std::string> ends_with{};
  // For each shard; 0 chooses.
  uint64_t most_proposals = 0;
};

struct Found {
  Items items;           // as the caller sees them
  PatternList patterns;  // in the order of ranks_before
};

// What the plain function finds in the union of the shards. Throws 54000 past max_results.
Found mine(Shards& shards, const Query& query);

}  // namespace pgp::cluster
