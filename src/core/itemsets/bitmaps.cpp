#include "core/itemsets/bitmaps.h"

#include <algorithm>

#include "core/exec/fresh_memory.h"
#include "core/exec/loops.h"

namespace pgp::itemsets {

std::shared_ptr<Bitmaps> Bitmaps::build(Call& call, const Baskets& baskets,
                                        std::span<const Code> items, size_t begin, size_t end) {
  auto bitmaps = std::make_shared<Bitmaps>();
  const size_t rows = items.size();
  bitmaps->reset(rows, end - begin);
  touch_on_threads(call, std::span(bitmaps->bits_));
  std::ranges::copy(items, bitmaps->items_.begin());
  // Other items go to a spare row, which saves a branch that cannot be predicted.
  Buffer<uint32_t> row_of = filled_buffer<uint32_t>(call, baskets.item_count(), rows);
  for (size_t row = 0; row < rows; ++row) row_of[items[row]] = row;

  const size_t stride = bitmaps->stride();
  const size_t grain = std::clamp<size_t>(stride / kBlockWords / (4 * call.threads()), 1, 16);
  call.parallel_ranges(stride, grain * kBlockWords, [&](size_t first, size_t last, unsigned) {
    Buffer<Word> column(rows + 1, 0);
    for (size_t word = first; word < last; ++word) {
      call.check();
      const size_t start = begin + word * kWordBits;
      for (size_t basket = start; basket < std::min(start + kWordBits, end); ++basket) {
        const Word bit = Word{1} << (basket - start);
        for_each_chunk(call, baskets.lists()[basket], [&](std::span<const Code> chunk) {
          for (const Code item : chunk) column[row_of[item]] |= bit;
        });
      }
      Word* out = bitmaps->row(0) + word;
      for (size_t row = 0; row < rows; ++row) out[row * stride] = std::exchange(column[row], 0);
    }
  });
  return bitmaps;
}

std::shared_ptr<Bitmaps> Bitmaps::shared(Call& call, const Baskets& baskets,
                                         std::span<const Code> items) {
  const auto make = [&] {
    auto bitmaps = build(call, baskets, items, 0, baskets.size());
    bitmaps->derived_ = &baskets.derived();
    return bitmaps;
  };
  return baskets.derived().find_or_make<Bitmaps>(
      call, {}, make, [&](const Bitmaps& kept) { return kept.rows() >= items.size(); });
}

void Bitmaps::reset(size_t rows, size_t baskets) {
  baskets_ = baskets;
  stride_ = stride_for(baskets);
  bits_.clear();
  bits_.extend(rows * stride_);
  items_.clear();
  items_.extend(rows);
}

void Bitmaps::clear_bits(Call& call) {
  call.parallel_ranges(bits_.size(), size_t{1} << 20, [&](size_t begin, size_t end, unsigned) {
    std::fill(bits_.data() + begin, bits_.data() + end, 0);
  });
}

}  // namespace pgp::itemsets
