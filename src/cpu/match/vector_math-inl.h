// The functions that core's formulas are written in, for Highway's vectors.
#if defined(PGP_CPU_MATCH_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PGP_CPU_MATCH_VECTOR_MATH_INL_H
#undef PGP_CPU_MATCH_VECTOR_MATH_INL_H
#else
#define PGP_CPU_MATCH_VECTOR_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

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

}  // namespace pgp::cpu::match::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
