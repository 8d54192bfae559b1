// The loops that turn vectors into short vectors and bytes, in the best instruction set of this
// CPU.
//
// Vectors of floats are padded with zeros to a multiple of kColumnMultiple.
#pragma once

#include "core/index/panels.h"

namespace pgp::cpu::prune {

using pgp::index::PanelLayout;
using pgp::index::RowTerms;

inline constexpr size_t kColumnMultiple = 32;
// What underflow in single precision can take from the length of a vector.
inline constexpr double kLostToUnderflow = 1e-15;

float dot(const float* left, const float* right, size_t columns);
// to += factor * from
void add_multiple(float* to, float factor, const float* from, size_t columns);

// multiply() sums this many terms at a time, which keeps its rounding errors small.
inline constexpr size_t kTermsInBlock = 128;
// product = left * right, where left has `rows` by `inner` values. All lie row after row, and only
// `columns` has to be padded.
void multiply(const float* left, const float* right, size_t rows, size_t inner, size_t columns,
              float* product);

// Rounds a vector to a scale times signed bytes. The error is in the Euclidean norm.
RowTerms round_to_bytes(const float* values, size_t columns, int8_t* bytes);

}  // namespace pgp::cpu::prune
