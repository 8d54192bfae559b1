// How the compact rows of an index's copy lie in memory, on the host and on the GPU alike.
#pragma once

#include "core/index/filter.h"

namespace pgp::index {

// A row's position in the copy.
using Slot = uint32_t;

// A row x is stored as scale * q, where q is a vector of signed bytes. A row of bits is stored as
// it is, with the number of its set bits as its norm.
struct RowTerms {
  float scale;
  float norm;   // of scale * q
  float error;  // at least the distance between the two, as the metric's form measures it
};

// A score falls by the row's error. These errors therefore put a row before all others, after all
// others, and nowhere.
inline constexpr RowTerms kFirstRow{0, 0, __builtin_inff()};
inline constexpr RowTerms kLastRow{0, 0, -1e30F};
inline constexpr RowTerms kFreeSlot{0, 0, __builtin_nanf("")};

// A panel holds 32 rows side by side, so that each lane of a vector or a warp has one: their
// scales, norms and errors, each of their keys, and then their bytes, four columns at a time.
struct PanelLayout {
  static constexpr uint32_t kRows = 32;
  static constexpr uint32_t kQuad = 4;

  uint32_t keys = 0;
  uint32_t quads = 0;

  PGP_HOST_DEVICE size_t bytes() const { return words_at() + size_t{quads} * kRows * kQuad; }

  PGP_HOST_DEVICE static const float* scales(const std::byte* panel) {
    return reinterpret_cast<const float*>(panel);
  }
  PGP_HOST_DEVICE static const float* norms(const std::byte* panel) {
    return scales(panel) + kRows;
  }
  PGP_HOST_DEVICE static const float* errors(const std::byte* panel) {
    return norms(panel) + kRows;
  }
  PGP_HOST_DEVICE static const Key* keys_of(const std::byte* panel, uint32_t column) {
    return reinterpret_cast<const Key*>(panel + kRows * sizeof(RowTerms)) + column * kRows;
  }
  // Quad i of row r is word i * kRows + r, with its first column in the lowest byte.
  PGP_HOST_DEVICE const int32_t* words(const std::byte* panel) const {
    return reinterpret_cast<const int32_t*>(panel + words_at());
  }

  PGP_HOST_DEVICE size_t words_at() const {
    return kRows * (sizeof(RowTerms) + keys * sizeof(Key));
  }
};

}  // namespace pgp::index
