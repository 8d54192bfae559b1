// Counting items and pairs straight from the baskets, which stream through the GPU.
#pragma once

#include "core/itemsets/processor.h"
#include "cuda/common/families.h"

namespace pgp::gpu::itemsets {

// One warp counts all pairs of a basket, so a longer one would hold up a launch.
inline constexpr size_t kLongestBasket = 1024;

Buffer<uint32_t> count_items_directly(Call& call, const Baskets& baskets);
Buffer<Pair> count_pairs_directly(Call& call, const Baskets& baskets, const PairSearch& search);

}  // namespace pgp::gpu::itemsets
