// Lists of baskets, turned around.
#pragma once

#include "core/base/prefetch.h"
#include "core/itemsets/baskets.h"

namespace pgp::itemsets {

// Inverts the baskets: for each item below `items`, `holders` gets the numbers of the baskets that
// hold it, ascending. Such a list is known as a tid list, for "transaction id". The call's threads
// help where that pays.
void list_holders(Call& call, const Lists& baskets, size_t items, Lists& holders);

// Calls action(position in `holders`, items) for each basket in that tid list.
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
