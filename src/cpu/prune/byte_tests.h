// The inner loop of the first pass: the products of some queries' bytes with those of a run of
// panels, and a test of each pair.
#pragma once

#include <array>

#include "core/index/panels.h"

namespace pgp::cpu::prune {

using pgp::index::PanelLayout;

// Instructions that multiply bytes as they are. Highway offers none of them on the first CPUs that
// had them.
enum ByteProduct : uint8_t {
  kWidening = 0,  // to 16 bits, which any CPU can do
  kAmx = 1,
  kAvx512Vnni = 2,
  kAvxVnni = 4,
  kArmDot = 8,
};

// The flags of those that this CPU has. Tests clear some.
unsigned& byte_products();
// The one that serves rows of so many quads.
ByteProduct byte_product_for(size_t quads);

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

// The words that a group takes, which are a whole number of cache lines.
inline size_t words_in_group(size_t quads) { return 2 * kGroupSize * round_up(quads, 8); }
// Lays out the bytes of a group's `member` as test_panels() reads them, over zeros.
void pack_query(const int8_t* bytes, size_t quads, size_t member, int32_t* words);

// Sets the first group.size hits for each of `count` panels.
void test_panels(const ByteGroup& group, const PanelLayout& layout, const std::byte* panels,
                 size_t count, GroupHits* hits);

}  // namespace pgp::cpu::prune
