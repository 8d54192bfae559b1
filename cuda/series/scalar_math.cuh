// The series formulas, for one thread's doubles.
#pragma once

#include "cuda/match/scalar_math.cuh"
#include "cuda/series/kernels.h"

namespace pgp::gpu::series {

using gpu::match::multiply_add;
using gpu::match::splat;

PGP_KERNEL_INLINE double subtract_product(double c, double a, double b) { return fma(-a, b, c); }

// These two functions take half the instructions of fmin and fmax, which look out for NaN.
PGP_KERNEL_INLINE double smaller(double a, double b) { return a < b ? a : b; }
PGP_KERNEL_INLINE double larger(double a, double b) { return a > b ? a : b; }

#include "core/series/formulas-inl.h"

}  // namespace pgp::gpu::series
