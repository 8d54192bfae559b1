// The functions that core's formulas are written in, for one thread's floats and doubles.
#pragma once

#define PGP_KERNEL_INLINE __device__ __forceinline__

namespace pgp::gpu::match {

template <class T>
PGP_KERNEL_INLINE T splat(T /*like*/, double number) {
  return static_cast<T>(number);
}

template <class T>
PGP_KERNEL_INLINE T multiply_add(T a, T b, T c) {
  return fma(a, b, c);
}

template <class T>
PGP_KERNEL_INLINE T magnitude(T a) {
  return fabs(a);
}

template <class T>
PGP_KERNEL_INLINE T larger(T a, T b) {
  return fmax(a, b);
}

template <class T>
PGP_KERNEL_INLINE T if_above(T a, T b, T then, T otherwise) {
  return a > b ? then : otherwise;
}

template <class T>
PGP_KERNEL_INLINE T if_unequal(T a, T b, T then, T otherwise) {
  return a != b ? then : otherwise;
}

// A comparison such as |a| > -1 will not do: CUDA 13.0's assembler takes it to be always true.
template <class T>
PGP_KERNEL_INLINE T if_number(T a, T then, T otherwise) {
  return isnan(a) ? otherwise : then;
}

PGP_KERNEL_INLINE float square_root(float a) { return sqrtf(a); }
PGP_KERNEL_INLINE float logarithm(float a) { return __logf(a); }
PGP_KERNEL_INLINE double logarithm(double a) { return log(a); }

}  // namespace pgp::gpu::match
