#pragma once

#include <span>

#include "core/itemsets/baskets.h"
#include "core/itemsets/bitmaps.h"

namespace pgp::itemsets {

// The top of the search tree, once it has been visited. All its extensions are ahead.
struct Root {
  const Baskets& baskets;
  std::span<const Code> chosen;
  std::span<const Code> implied;
  std::span<const Extension> extensions;
  std::span<const Code> items;  // of each row: the frequent items, most frequent first
  double occurrences;           // the sum of the extensions' counts
};

}  // namespace pgp::itemsets
