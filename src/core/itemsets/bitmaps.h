// The vertical layout: a row of bits for each item, with one bit for each basket.
#pragma once

#include <memory>
#include <span>

#include "core/itemsets/baskets.h"

namespace pgp::itemsets {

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
