// Arithmetic on 128 bits of a row.
#pragma once

#include <cstdint>

namespace pgp::gpu::itemsets {

__device__ inline uint4 operator&(uint4 a, uint4 b) {
  return {a.x & b.x, a.y & b.y, a.z & b.z, a.w & b.w};
}

__device__ inline uint4 all_bits(bool set) {
  const uint32_t word = set ? ~0U : 0U;
  return {word, word, word, word};
}

}  // namespace pgp::gpu::itemsets
