// The functions that core's formulas are written in, and bit counts, for Highway's vectors.
#if defined(PGP_CPU_MATCH_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PGP_CPU_MATCH_VECTOR_MATH_INL_H
#undef PGP_CPU_MATCH_VECTOR_MATH_INL_H
#else
#define PGP_CPU_MATCH_VECTOR_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>

#undef PGP_KERNEL_INLINE
#define PGP_KERNEL_INLINE HWY_INLINE

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::match::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class V>
HWY_INLINE V splat(V /*like*/, double number) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(number));
}

template <class V>
HWY_INLINE V multiply_add(V a, V b, V c) {
  return hn::MulAdd(a, b, c);
}

template <class V>
HWY_INLINE V magnitude(V a) {
  return hn::Abs(a);
}

template <class V>
HWY_INLINE V square_root(V a) {
  return hn::Sqrt(a);
}

template <class V>
HWY_INLINE V larger(V a, V b) {
  return hn::Max(a, b);
}

template <class V>
HWY_INLINE V if_above(V a, V b, V then, V otherwise) {
  return hn::IfThenElse(hn::Gt(a, b), then, otherwise);
}

template <class V>
HWY_INLINE V if_unequal(V a, V b, V then, V otherwise) {
  return hn::IfThenElse(hn::Ne(a, b), then, otherwise);
}

template <class V>
HWY_INLINE V if_number(V a, V then, V otherwise) {
  return hn::IfThenElse(hn::Eq(a, a), then, otherwise);
}

// A bit for each lane of a mask of at most 16.
template <class Tag>
HWY_INLINE uint32_t bits_of(Tag tag, hn::Mask<Tag> mask) {
  std::array<uint8_t, 8> bytes{};
  hn::StoreMaskBits(tag, mask, bytes.data());
  return bytes[0] | bytes[1] << 8;
}

template <class V>
HWY_INLINE V logarithm(V a) {
  if constexpr (std::is_floating_point_v<V>) {
    return std::log(a);
  } else {
    return hn::Log(hn::DFromV<V>(), a);
  }
}

// Counts the bits in 32-bit lanes, and returns kSums vectors of counts. For each word below
// `words`, visit(word, add) calls add(i, bits) once for every i.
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
