// Counting a given set in just the baskets that hold its rarest item. Over bitmaps the set would
// take a bit of every basket, however few of them hold any of its items.
#pragma once

#include "core/itemsets/item_ranking.h"

namespace pgp::itemsets {

// Sets of two or more items that are yet to be counted. A value stands for the item items[value].
struct PendingSets {
  const Lists& sets;
  std::span<const Code> items;
  Buffer<size_t> indexes;  // in `sets`
};

// Adds to `counts` for the sets that are quicker to count from their rarest item, and takes them
// out of `pending`. Over bitmaps a set would cost one thread `set_seconds`, besides the building of
// its rows.
void count_rare_sets(const Context& context, const Baskets& baskets, const ItemRanking& ranking,
                     double set_seconds, PendingSets& pending, std::span<uint32_t> counts);

}  // namespace pgp::itemsets
