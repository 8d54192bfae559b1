// Counts batches of any items, however rare. Common items have bitmaps, which a processor
// intersects. A prefix that few baskets hold is counted by reading just those baskets.
#pragma once

#include <memory>

#include "core/itemsets/items.h"

namespace pgp::itemsets {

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
