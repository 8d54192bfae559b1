// What a search first learns of the single items: their counts, and which always come together.
#pragma once

#include <memory>

#include "core/itemsets/itemset_processor.h"

namespace pgp::itemsets {

// All items, by falling count.
struct ItemRanking : Derived {
  // Counts the items, unless their ranking was kept with the baskets.
  static std::shared_ptr<const ItemRanking> of(const Context& context, const Baskets& baskets);

  // How many items have at least this count.
  size_t reaching(uint64_t count) const;
  size_t host_bytes() const override { return items.bytes() + counts.bytes(); }

  Buffer<Code> items;
  Buffer<uint32_t> counts;  // by item, not by rank
};

// Twins are items that the same baskets hold. Large baskets have very many, and a search that took
// each in turn would read those baskets once for each. A search needs only the first few twins of
// each class, and leaves out the spare ones.

class Twins {
 public:
  // Finds the twins among the `frequent` items that some basket lacks, which begin `ranking`. All
  // but the `kept` lowest of each class are spare. If too few would be spare to matter, none is.
  Twins(const Context& context, const Baskets& baskets, const ItemRanking& ranking, size_t frequent,
        size_t kept);

  size_t spare_count() const { return spares_.values.size(); }
  bool is_spare(Code item) const { return spare_count() > 0 && list_of_[item] == kSpare; }
  // The spare twins of the lowest item of a class. Other items have none.
  std::span<const Code> spares_of(Code item) const {
    if (spare_count() == 0 || list_of_[item] >= kSpare) return {};
    return spares_[list_of_[item]];
  }

 private:
  static constexpr uint32_t kSpare = kNoCode - 1;

  Lists spares_;
  Buffer<uint32_t> list_of_;  // by item: its list in `spares_`, kSpare or kNoCode
};

}  // namespace pgp::itemsets
