// count_itemsets.
#pragma once

#include "core/itemsets/processor.h"

namespace pgp::itemsets {

// The number of baskets that hold each of `sets`, which are sorted. A value in a set stands for the
// item items[value], which is kNoCode if no basket has it.
Buffer<uint32_t> count_sets(const Context& context, const Baskets& baskets, const Lists& sets,
                            std::span<const Code> items);

}  // namespace pgp::itemsets
