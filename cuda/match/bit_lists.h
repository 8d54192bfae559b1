// Each query's list of the best rows of bits so far, and the cutoff that guards it.
//
// They fill and tighten in rounds, as Candidates do. But here a key is exact and says who wins a
// tie, so no two are equal, and a list ends with just k rows however many are equally near.
#pragma once

#include "core/match/problem.h"
#include "cuda/common/families.h"
#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu::match {

// A pair's score in the upper half, and the row's rank in the TieOrder in the lower.
using BitKey = uint64_t;

// Under hamming the score is the distance. Under jaccard it is the distance times this, rounded
// down, which keeps any two fractions of up to kMaxFeatures bits apart.
inline constexpr uint32_t kJaccardScale = UINT32_MAX;
static_assert(kMaxFeatures * (kMaxFeatures - 1) < kJaccardScale);

struct BitPair {
  uint32_t differing;
  uint32_t either;
  Code rank;
};

struct BitLists {
  BitKey* keys;
  RowNumber* rows;
  uint32_t* counts;  // beyond `capacity` if the list has overflowed
  BitKey* cutoffs;   // the highest key that is wanted
  uint32_t capacity;
  uint32_t queries;
  Metric metric;

#ifdef __CUDACC__
  // Whether the pair's key is within the cutoff. It needs no division and no branch.
  __device__ bool admits(BitKey cutoff, const BitPair& pair) const {
    const uint64_t beyond = (cutoff >> 32) + (pair.rank <= static_cast<Code>(cutoff) ? 1 : 0);
    const bool is_share = metric == Metric::kJaccard;
    return uint64_t{pair.differing} * (is_share ? kJaccardScale : 1) <
           beyond * (is_share ? max(pair.either, 1U) : 1);
  }

  // No row within the cutoff is farther than this.
  __device__ double radius_of(BitKey cutoff) const {
    const auto score = static_cast<double>(static_cast<uint32_t>(cutoff >> 32));
    return metric == Metric::kHamming ? score : (score + 1) * (1.0 / kJaccardScale);
  }

  // Returns the first of `count` places for put().
  __device__ uint32_t reserve(uint32_t query, uint32_t count) const {
    return atomicAdd(&counts[query], count);
  }

  __device__ void put(uint32_t query, uint32_t place, const BitPair& pair, RowNumber row) const {
    if (place >= capacity) return;
    uint64_t score = pair.differing;
    if (metric == Metric::kJaccard) score = score * kJaccardScale / max(pair.either, 1U);
    keys[size_t{query} * capacity + place] = score << 32 | pair.rank;
    rows[size_t{query} * capacity + place] = row;
  }
#endif
};

class BitCandidates {
 public:
  // Two passes may be waiting with their shortlists.
  static constexpr size_t kBytesPerEntry = sizeof(BitKey) + 3 * sizeof(RowNumber);

  BitCandidates(Call& call, const Problem& problem, size_t queries, size_t capacity, size_t k);

  const BitLists& lists() const { return lists_; }
  // Keeps the best k of each list, and lowers its cutoff to the last of them.
  void tighten();
  // After the last round. Returns what a ShortlistPass takes.
  DeviceBuffer<uint32_t> collect();

 private:
  Call& call_;
  DeviceBuffer<BitKey> keys_;    // and the cutoffs
  DeviceBuffer<uint32_t> rows_;  // and the counts
  DeviceBuffer<uint32_t> shortlists_;
  BitLists lists_;
  uint32_t k_;
};

}  // namespace pgp::gpu::match
