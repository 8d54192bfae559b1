// The series kernels' vectors of doubles, and core's formulas compiled for them.
#if defined(PGP_CPU_SERIES_DOUBLES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PGP_CPU_SERIES_DOUBLES_INL_H
#undef PGP_CPU_SERIES_DOUBLES_INL_H
#else
#define PGP_CPU_SERIES_DOUBLES_INL_H
#endif

#include <hwy/highway.h>

#include "core/series/series_processor.h"
#include "cpu/families.h"
#include "cpu/match/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::series::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Doubles>;
inline constexpr size_t kLanes = hn::MaxLanes(Doubles());

using cpu::match::HWY_NAMESPACE::larger;
using cpu::match::HWY_NAMESPACE::multiply_add;
using cpu::match::HWY_NAMESPACE::splat;

HWY_INLINE Vector subtract_product(Vector c, Vector a, Vector b) { return hn::NegMulAdd(a, b, c); }
HWY_INLINE Vector smaller(Vector a, Vector b) { return hn::Min(a, b); }

HWY_INLINE Vector broadcast(double number) { return hn::Set(Doubles(), number); }
HWY_INLINE Vector load(const double* from) { return hn::LoadU(Doubles(), from); }
HWY_INLINE void store(Vector vector, double* to) { hn::StoreU(vector, Doubles(), to); }

#include "core/series/formulas-inl.h"

}  // namespace pgp::cpu::series::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
