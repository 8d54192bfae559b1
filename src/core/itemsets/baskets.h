// The decoded input of the itemset functions, in its two layouts: lists and bitmaps.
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

// The vertical layout: a row of bits for each item, with one bit for each basket.

using Word = uint64_t;
inline constexpr size_t kWordBits = 64;
// Rows are padded with zeros to whole blocks, so that no kernel needs a tail.
inline constexpr size_t kBlockWords = 8;
inline constexpr size_t kBlockBits = kBlockWords * kWordBits;

// An item that may be added to some set, and the number of baskets that hold both.
struct Extension {
  uint32_t row;
  uint32_t count;
};

class Bitmaps : public Derived {
 public:
  // Makes rows for `items`, over the baskets from `begin` to `end`.
  static std::shared_ptr<Bitmaps> build(Call& call, const Baskets& baskets,
                                        std::span<const Code> items, size_t begin, size_t end);
  // Rows over all baskets, which are kept with the baskets. `items` begins the baskets'
  // ItemRanking, so bitmaps with more rows serve as well.
  static std::shared_ptr<Bitmaps> shared(Call& call, const Baskets& baskets,
                                         std::span<const Code> items);
  static size_t bytes_for(size_t rows, size_t baskets) {
    return rows * stride_for(baskets) * sizeof(Word);
  }

  // Leaves the bits and the items uninitialised.
  void reset(size_t rows, size_t baskets);
  void clear_bits(Call& call);

  size_t rows() const { return items_.size(); }
  size_t baskets() const { return baskets_; }
  size_t words() const { return ceil_div(baskets_, kWordBits); }
  size_t blocks() const { return ceil_div(baskets_, kBlockBits); }
  // The words from one row to the next; more than words().
  size_t stride() const { return stride_; }
  Word* row(size_t index) { return bits_.data() + index * stride_; }
  const Word* row(size_t index) const { return bits_.data() + index * stride_; }
  // The item of each row.
  std::span<Code> items() { return items_; }
  std::span<const Code> items() const { return items_; }

  // Where the GPU's copy is kept: with the baskets if the bitmaps are shared, and else with the
  // bitmaps.
  DerivedStore& derived() const { return *derived_; }
  bool is_on_gpu() const { return derived_->bytes(Location::kGpu) >= bytes_for(rows(), baskets_); }

  size_t host_bytes() const override { return bits_.bytes() + items_.bytes(); }

 private:
  // An odd number of blocks spreads the same column of many rows over the cache's sets.
  static size_t stride_for(size_t baskets) {
    const size_t blocks = baskets / kBlockBits + 1;
    return (blocks > 4 ? blocks | 1 : blocks) * kBlockWords;
  }

  Buffer<Word> bits_;
  Buffer<Code> items_;
  size_t baskets_ = 0;
  size_t stride_ = 0;
  DerivedStore own_derived_;
  DerivedStore* derived_ = &own_derived_;
};

// SIMD loops over rows, which src/cpu provides. The loops may touch all of a row's last block.
struct BitKernels {
  // `out` may be `a`.
  void (*intersect)(Word* out, const Word* a, const Word* b, size_t words);
  // Adds to each extension's count the bits that `mask` shares with its row of `rows`.
  void (*count)(const Word* mask, const Word* rows, size_t stride, size_t words,
                std::span<Extension> extensions);
  // Packs the bits of `row` at which `mask` is set, and fills the rest of `out` with zeros. `out`
  // must be long enough for at least one more bit.
  void (*compress)(std::span<Word> out, const Word* row, const Word* mask, size_t words);
  // The time that `count` takes for one block of a row in cache.
  double block_seconds;
};

}  // namespace pgp::itemsets
