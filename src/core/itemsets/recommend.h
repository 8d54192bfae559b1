// recommend.
#pragma once

#include "core/itemsets/processor.h"

namespace pgp::itemsets {

// Rules have values of their own, numbered in sort order, since they may name items that no basket
// has. Each side is sorted and without repeats.
struct ScoredRules {
  Lists antecedents;
  Lists consequents;
  Buffer<double> scores;  // not NaN
  Buffer<Code> items;     // for each value, its item in the baskets or kNoCode
};

struct Recommendation {
  uint32_t basket;
  Code value;
  uint32_t rule;
};

// Returns at most k recommendations for each basket, by basket and then by rank. Rules number at
// most UINT32_MAX.
Buffer<Recommendation> recommend(const Context& context, const Baskets& baskets,
                                 const ScoredRules& rules, uint64_t k);

}  // namespace pgp::itemsets
