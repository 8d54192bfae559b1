// Finding a basket or a sequence that lies on several shards, which would count as several.
//
// Each shard sends a 64-bit hash of each of its keys, in ascending order, and the coordinator
// merges the lists. An integer is its own hash, so dense ids take one byte each. The lists come
// with the survey if they fit in memory, and otherwise in slices of the hashes, one request for
// each.
//
// Equal keys have equal hashes, so no split key escapes. Keys that share a hash are then fetched,
// and a shard compares them by their type's equality, so no other key is refused.
#pragma once

#include <optional>
#include <string>

#include "core/shards/transport.h"

namespace pgp::shards {

struct SplitKey {
  std::string key;
  size_t shard;
  size_t other_shard;
};

// To be called before any other request.
std::optional<SplitKey> find_split_key(Shards& shards);

}  // namespace pgp::shards
