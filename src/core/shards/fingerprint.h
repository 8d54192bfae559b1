// Hashes that tell whether a shard has read the same input twice. A table's rows may come in any
// order, so the order of the baskets, of their items and of the sequences does not matter.
#pragma once

#include "core/episodes/timeline.h"
#include "core/itemsets/baskets.h"

namespace pgp::shards {

// A permutation in which each bit of the result depends on all bits of `word`.
inline uint64_t mix(uint64_t word) {
  constexpr uint64_t kOdd = 0xd6e8feb86659fd93;
  word += 0x9e3779b97f4a7c15;
  word = (word ^ word >> 32) * kOdd;
  word = (word ^ word >> 32) * kOdd;
  return word ^ word >> 32;
}

uint64_t fingerprint(Call& call, const itemsets::Lists& baskets);
uint64_t fingerprint(Call& call, const episodes::Timeline& log);

}  // namespace pgp::shards
