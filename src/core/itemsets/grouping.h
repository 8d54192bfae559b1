// Brings the rows of each basket together.
#pragma once

#include <span>

#include "core/itemsets/baskets.h"

namespace pgp::itemsets {

// Items that came one after another, for one basket. A table in order has one run for each basket.
struct Run {
  uint32_t basket;
  uint32_t items;
};

// Makes a list for each run. `items` holds those of the runs end to end.
Lists list_runs(Call& call, std::span<const Run> runs, Buffer<Code> items);
// Makes a list for each basket below `baskets`, in that order.
Lists group_runs(Call& call, std::span<const Run> runs, Buffer<Code> items, size_t baskets);

}  // namespace pgp::itemsets
