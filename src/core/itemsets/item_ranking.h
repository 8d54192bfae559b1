#pragma once

#include <memory>

#include "core/itemsets/processor.h"

namespace pgp::itemsets {

// All items by falling count.
// All items, by falling count.
struct ItemRanking : Derived {
  // Counts the items, unless their ranking was kept with the baskets.
  static std::shared_ptr<const ItemRanking> of(const Context& context, const Baskets& baskets);

  // How many items have at least this count.
  size_t reaching(uint64_t count) const;
  size_t bytes(Place place) const override {
    return place == Place::kHost ? items.bytes() + counts.bytes() : 0;
  }

  Buffer<Code> items;
  Buffer<uint32_t> counts;  // by item, not by rank
};

}  // namespace pgp::itemsets
