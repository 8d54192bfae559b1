// Counting bits in the 32-bit lanes of Highway's vectors. Include this file after highway.h.
#if defined(PGP_CPU_MATCH_BIT_COUNT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PGP_CPU_MATCH_BIT_COUNT_INL_H
#undef PGP_CPU_MATCH_BIT_COUNT_INL_H
#else
#define PGP_CPU_MATCH_BIT_COUNT_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::match::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Returns kSums vectors of counts. For each word below `words`, visit(word, add) calls add(i, bits)
// once for every i.
template <size_t kSums, class Tag, class Visit>
HWY_INLINE std::array<hn::Vec<Tag>, kSums> count_bits(Tag tag, size_t words, const Visit& visit) {
  using Lanes = hn::Vec<Tag>;
  std::array<Lanes, kSums> sums;
#pragma GCC unroll 16
  for (size_t i = 0; i < kSums; ++i) sums[i] = hn::Zero(tag);
#if HWY_TARGET == HWY_AVX3_DL || HWY_TARGET == HWY_SCALAR
  for (size_t word = 0; word < words; ++word) {
    visit(word, [&](size_t i, Lanes bits) HWY_ATTR { sums[i] += hn::PopulationCount(bits); });
  }
#else
  // These instruction sets count each byte, so the bytes of a lane are added only when they would
  // overflow.
  constexpr size_t kWordsInByte = 255 / 8;
  const hn::Repartition<uint8_t, Tag> byte_tag;
  for (size_t first = 0; first < words; first += kWordsInByte) {
    std::array<Lanes, kSums> bytes;
#pragma GCC unroll 16
    for (size_t i = 0; i < kSums; ++i) bytes[i] = hn::Zero(tag);
    for (size_t word = first; word < std::min(words, first + kWordsInByte); ++word) {
      visit(word, [&](size_t i, Lanes bits) HWY_ATTR {
        bytes[i] += hn::BitCast(tag, hn::PopulationCount(hn::BitCast(byte_tag, bits)));
      });
    }
    const Lanes even = hn::Set(tag, 0x00ff00ff);
#pragma GCC unroll 16
    for (size_t i = 0; i < kSums; ++i) {
      const Lanes halves = (bytes[i] & even) + (hn::ShiftRight<8>(bytes[i]) & even);
      sums[i] += hn::ShiftRight<16>(halves + hn::ShiftLeft<16>(halves));
    }
  }
#endif
  return sums;
}

}  // namespace pgp::cpu::match::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
