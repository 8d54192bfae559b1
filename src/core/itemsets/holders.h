// Lists of baskets, turned around.
#pragma once

#include "core/base/prefetch.h"
#include "core/itemsets/baskets.h"

namespace pgp::itemsets {

// Makes `holders` list, for each value below `items`, the baskets that hold it, ascending. It uses
// the call's threads where that pays.
void list_holders(Call& call, const Lists& baskets, size_t items, Lists& holders);

// Calls action(position in `holders`, items) for each of those baskets.
template <class Action>
void for_each_holder(Call& call, const Lists& baskets, std::span<const uint32_t> holders,
                     const Action& action) {
  for (size_t i = 0; i < holders.size(); ++i) {
    if (i % 64 == 63) call.check();
    if (i + 16 < holders.size()) {
      prefetch(&baskets.starts[holders[i + 16]]);
      prefetch(baskets[holders[i + 8]].data());
    }
    action(i, baskets[holders[i]]);
  }
}

}  // namespace pgp::itemsets
