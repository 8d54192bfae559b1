// The inner loops of the first pass, in the best instruction set of this CPU.
//
// Vectors of floats are padded with zeros to a multiple of kColumnMultiple.
#pragma once

#include <array>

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

// Whether the CPU multiplies bytes as they are, which is four times as fast as widening them.
bool has_byte_products();

inline constexpr size_t kGroupSize = 12;

// A pair passes if
//   per_product * scale * (the product of its bytes) + per_error * error + per_size * size +
//   constant
// is at most 0, where scale and error are the row's. The size is the row's norm, or for distances
// its squared norm less its squared error.
struct LinearTest {
  float per_product = 0;
  float per_error = 0;
  float per_size = 0;
  float constant = __builtin_nanf("");
};

// Up to kGroupSize queries.
struct ByteGroup {
  const int32_t* words;  // from pack_query()
  const int32_t* sums;   // of each query's bytes
  size_t size;
  bool tests_distances;
  std::array<LinearTest, kGroupSize> tests{};
};

// For each query of a group, a bit for each row of a panel.
using GroupHits = std::array<uint32_t, kGroupSize>;

// The words that a group takes for each quad of columns.
inline constexpr size_t kGroupWordsPerQuad = 2 * kGroupSize;
// Lays out the bytes of a group's `member` as test_panels() reads them.
void pack_query(const int8_t* bytes, size_t quads, size_t member, int32_t* words);

// Sets the first group.size hits for each of `count` panels.
void test_panels(const ByteGroup& group, const PanelLayout& layout, const std::byte* panels,
                 size_t count, GroupHits* hits);

}  // namespace pgp::cpu::prune
