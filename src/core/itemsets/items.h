// Counting from single items: their ranking, their twins, and the extensions of any prefix.
#pragma once

#include "core/itemsets/itemset_processor.h"

#include <memory>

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

// Counts batches of any items, however rare. Common items have bitmaps, which a processor
// intersects. A prefix that few baskets hold is counted by reading just those baskets.

// An item's row is its position in the ranking.
class ExtensionCounter : Immovable {
 public:
  // Serves the rows below `rows`, of which there is at least one.
  ExtensionCounter(const Context& context, const Baskets& baskets, const ItemRanking& ranking,
                   size_t rows);
  ~ExtensionCounter();

  uint32_t count_of(uint32_t row) const { return ranking_.counts[ranking_.items[row]]; }

  // Appends other rows in ascending order, among them all that `least` baskets hold along with
  // `row`. Their counts are not set. Several threads may call this at once.
  void list_companions(uint32_t row, uint32_t least, Buffer<Extension>& out, unsigned thread);

  // Sets the count of each candidate. A prefix's candidates must ascend, and `prefix_counts` has
  // the number of baskets that hold each prefix. Prefixes may be empty, and have any number of
  // candidates.
  void count(Batch& batch, std::span<const uint32_t> prefix_counts);

 private:
  class Scanner;

  Scanner& scanner(unsigned thread);
  // Both times are for one thread.
  double scanning_seconds(size_t prefix_rows, uint32_t prefix_count) const;
  double intersecting_seconds(size_t candidates) const;
  void scan(Batch& batch, std::span<const uint32_t> prefixes);
  void intersect(Processor& processor, Batch& batch, std::span<const uint32_t> prefixes);

  const Context& context_;
  const Baskets& baskets_;
  const ItemRanking& ranking_;
  Buffer<uint32_t> row_of_;  // by item
  std::shared_ptr<const Bitmaps> bitmaps_;
  size_t common_ = 0;  // the rows below this are in the bitmaps
  Lists tid_lists_;    // for each row from common_ on
  Vector<std::unique_ptr<Scanner>> scanners_;
};

}  // namespace pgp::itemsets
