// The decoded input of the itemset functions, and the ways to group and to invert its lists.
#pragma once

#include <memory>
#include <span>

#include "core/base/prefetch.h"
#include "core/data/input.h"
#include "core/exec/call.h"
#include "core/memory/buffer.h"

namespace pgp::itemsets {

// Lists of numbers, laid end to end: the items of each basket, or the baskets of each item.
struct Lists {
  Buffer<size_t> starts{1, 0};  // one more than there are lists
  Buffer<uint32_t> values;

  size_t size() const { return starts.size() - 1; }
  std::span<const uint32_t> operator[](size_t list) const {
    return {values.data() + starts[list], values.data() + starts[list + 1]};
  }
  // Makes a list of the values that were appended since the last one.
  void end_list() { starts.push_back(values.size()); }
  size_t bytes() const { return starts.bytes() + values.bytes(); }
};

// The bounds of runs of lists, each with about `grain` lists and values together.
Buffer<size_t> cut_into_runs(const Lists& lists, size_t grain);

// A copy of the lists with every value replaced by map[value], or dropped where that is kNoCode.
Lists map_values(Call& call, const Lists& lists, std::span<const Code> map);

// Items are codes below item_count(), in no order, and at most once in a basket.
class Baskets : public Input {
 public:
  // Counts are 32 bits wide.
  static constexpr size_t kMaxBaskets = UINT32_MAX - 1;

  // Replaces each item by codes[item], unless `codes` is empty, and removes repeats.
  Baskets(Call& call, Lists lists, size_t item_count, std::span<const Code> codes = {});

  size_t size() const { return lists_.size(); }
  size_t item_count() const { return item_count_; }
  size_t longest() const { return longest_; }
  const Lists& lists() const { return lists_; }
  size_t bytes() const override { return lists_.bytes(); }

  // The baskets that hold all of `items`, which are distinct, and at least `length` in all. Null if
  // there are no `items` and a copy would not be much smaller.
  std::unique_ptr<Baskets> select(Call& call, std::span<const Code> items, size_t length) const;

 private:
  Lists lists_;
  size_t item_count_;
  size_t longest_ = 0;
};

// Items that came one after another, for one basket. A table in order has one run for each basket.
struct Run {
  uint32_t basket;
  uint32_t items;
};

// Makes a list for each run. `items` holds those of the runs end to end.
Lists list_runs(Call& call, std::span<const Run> runs, Buffer<Code> items);
// Makes a list for each basket below `baskets`, in that order.
Lists group_runs(Call& call, std::span<const Run> runs, Buffer<Code> items, size_t baskets);

// Inverts the baskets: for each item below `items`, `tids` gets the numbers of the baskets that
// hold it, ascending. Such a list is known as a tid list, for "transaction id". The call's threads
// help where that pays.
void list_tids(Call& call, const Lists& baskets, size_t items, Lists& tids);

// Calls action(position in `tids`, items) for each basket in that tid list.
template <class Action>
void for_each_basket(Call& call, const Lists& baskets, std::span<const uint32_t> tids,
                     const Action& action) {
  for (size_t i = 0; i < tids.size(); ++i) {
    if (i % 64 == 63) call.check();
    if (i + 16 < tids.size()) {
      prefetch(&baskets.starts[tids[i + 16]]);
      prefetch(baskets[tids[i + 8]].data());
    }
    action(i, baskets[tids[i]]);
  }
}

}  // namespace pgp::itemsets
