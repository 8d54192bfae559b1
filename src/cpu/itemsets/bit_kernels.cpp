#include <algorithm>
#include <bit>

#include "core/itemsets/itemset_processor.h"
#include "cpu/dispatch.h"
#include "cpu/families.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/itemsets/bit_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::itemsets::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::CappedTag<Word, kBlockWords>;

void intersect(Word* out, const Word* a, const Word* b, size_t words) {
  const Words tag;
  for (size_t i = 0; i < words; i += hn::Lanes(tag)) {
    hn::Store(hn::And(hn::Load(tag, a + i), hn::Load(tag, b + i)), tag, out + i);
  }
}

HWY_INLINE hn::Vec<Words> count_bits(hn::Vec<Words> words) {
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3_DL && HWY_TARGET <= HWY_SSSE3
  // These instruction sets count each byte with a table, and one instruction adds the bytes that
  // Highway would widen.
  return hn::SumsOf8(hn::PopulationCount(hn::BitCast(hn::Repartition<uint8_t, Words>(), words)));
#else
  return hn::PopulationCount(words);
#endif
}

HWY_INLINE hn::Vec<Words> add_common(hn::Vec<Words> sum, hn::Vec<Words> mask, const Word* row) {
  return hn::Add(sum, count_bits(hn::And(mask, hn::Load(Words(), row))));
}

// Counts have 32 bits, so one pass across the lanes sums two of them.
HWY_INLINE void add_sums(hn::Vec<Words> low, hn::Vec<Words> high, Extension* two) {
  const Word both = hn::GetLane(hn::SumOfLanes(Words(), hn::Add(low, hn::ShiftLeft<32>(high))));
  two[0].count += static_cast<uint32_t>(both);
  two[1].count += static_cast<uint32_t>(both >> 32);
}

void count(const Word* mask, const Word* rows, size_t stride, size_t words,
           std::span<Extension> extensions) {
  if (words == 1) {
    for (Extension& own : extensions) own.count += hwy::PopCount(*mask & rows[own.row * stride]);
    return;
  }
  const Words tag;
  Extension* next = extensions.data();
  Extension* const end = next + extensions.size();
  for (; end - next >= 4; next += 4) {
    const Word* row0 = rows + next[0].row * stride;
    const Word* row1 = rows + next[1].row * stride;
    const Word* row2 = rows + next[2].row * stride;
    const Word* row3 = rows + next[3].row * stride;
    auto sum0 = hn::Zero(tag);
    auto sum1 = sum0;
    auto sum2 = sum0;
    auto sum3 = sum0;
    for (size_t i = 0; i < words; i += hn::Lanes(tag)) {
      const auto common = hn::Load(tag, mask + i);
      sum0 = add_common(sum0, common, row0 + i);
      sum1 = add_common(sum1, common, row1 + i);
      sum2 = add_common(sum2, common, row2 + i);
      sum3 = add_common(sum3, common, row3 + i);
    }
    add_sums(sum0, sum1, next);
    add_sums(sum2, sum3, next + 2);
  }
  for (; next != end; ++next) {
    const Word* row = rows + next->row * stride;
    auto sum = hn::Zero(tag);
    for (size_t i = 0; i < words; i += hn::Lanes(tag)) {
      sum = add_common(sum, hn::Load(tag, mask + i), row + i);
    }
    next->count += hn::GetLane(hn::SumOfLanes(tag, sum));
  }
}

HWY_INLINE Word extract_bits(Word word, Word mask) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  return _pext_u64(word, mask);
#else
  Word packed = 0;
  for (Word left = word & mask; left != 0; left &= left - 1) {
    packed |= Word{1} << hwy::PopCount(mask & ~left & (left - 1));
  }
  return packed;
#endif
}

void compress(std::span<Word> out, const Word* row, const Word* mask, size_t words) {
  Word* next = out.data();
  Word pending = 0;
  size_t filled = 0;
  for (size_t i = 0; i < words; ++i) {
    const Word packed = extract_bits(row[i], mask[i]);
    const size_t total = filled + hwy::PopCount(mask[i]);
    pending |= packed << filled;
    *next = pending;
    // Arithmetic stands in for a branch on whether the word is full, which cannot be predicted.
    const size_t full = total / 64;
    next += full;
    pending = (pending & (full - 1)) | packed >> 1 >> (63 - filled);
    filled = total % 64;
  }
  *next = pending;
  std::fill(next + 1, out.data() + out.size(), 0);
}

}  // namespace

BitKernels kernels() {
#if HWY_TARGET == HWY_AVX3_DL
  const double block_seconds = 0.8e-9;  // this instruction set has a vector popcount
#else
  const double block_seconds = 1.2e-9 * kBlockWords / hn::Lanes(Words()) + 0.6e-9;
#endif
  return {intersect, count, compress, block_seconds};
}

}  // namespace pgp::cpu::itemsets::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu {

itemsets::BitKernels bit_kernels() {
  using namespace itemsets;
  return PGP_BEST_VERSION(kernels)();
}

}  // namespace pgp::cpu
#endif
