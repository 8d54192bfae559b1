// Counting items and pairs straight from the baskets, which stream through the GPU.
#pragma once

#include "core/itemsets/processor.h"

namespace pgp::gpu::direct {

// One warp counts all pairs of a basket, so a longer one would hold up a launch.
inline constexpr size_t kLongestBasket = 1024;

Buffer<uint32_t> count_items(Call& call, const itemsets::Baskets& baskets);
Buffer<itemsets::Pair> count_pairs(Call& call, const itemsets::Baskets& baskets,
                                   const itemsets::PairSearch& search);

}  // namespace pgp::gpu::direct
