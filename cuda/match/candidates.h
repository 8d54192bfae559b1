// Each query's list of rows that may be among its best k, and the cutoff that guards it.
//
// A selector appends the rows that score within the cutoff. Between its rounds, which grow
// geometrically, tighten() lowers the cutoff to just above the k-th best score so far. So only a
// few times k rows pass in each round, and all that a selector does for most pairs is one
// comparison.
#pragma once

#include "core/match/tolerance.h"
#include "cuda/common/families.h"
#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu::match {

struct Candidate {
  float score;    // compared with the cutoff
  float at_most;  // the scan's upper bound, or else the score again
  RowNumber row;
};

struct Lists {
  Candidate* entries;
  uint32_t* counts;  // beyond `capacity` if the list has overflowed
  float* cutoffs;    // NaN, which nothing passes, for a query that was given up
  uint32_t capacity;
  uint32_t queries;

#ifdef __CUDACC__
  // Returns the first of `count` places for put().
  __device__ uint32_t reserve(uint32_t query, uint32_t count) const {
    return atomicAdd(&counts[query], count);
  }
  __device__ void put(uint32_t query, uint32_t place, const Candidate& candidate) const {
    if (place < capacity) entries[size_t{query} * capacity + place] = candidate;
  }
#endif
};

// What comes back for a query.
struct Shortlist {
  // Every row that is not listed is farther than this or than max_distance. NaN if it was given up.
  double least_distance;
  uint32_t first;
  uint32_t count;
};

// In words: a header that begins with the number of listed rows, the Shortlists, and their rows.
struct ShortlistLayout {
  static constexpr size_t kHeader = 2;
  PGP_HOST_DEVICE static size_t first_row(size_t queries) {
    return kHeader + queries * sizeof(Shortlist) / sizeof(uint32_t);
  }
};

// What the cutoffs are derived from; null pointers stand for the scan, whose scores are distances.
struct Calibration {
  const Tolerance* tolerances = nullptr;
  const float* max_norm = nullptr;
};

class Candidates {
 public:
  // Two passes may be waiting with their shortlists.
  static constexpr size_t kBytesPerEntry = sizeof(Candidate) + 2 * sizeof(RowNumber);

  Candidates(Call& call, size_t queries, size_t capacity, size_t k);

  const Lists& lists() const { return lists_; }
  // Before each slice, once its rows are loaded.
  void begin_slice(const Calibration& calibration, double max_distance);
  void tighten(const Calibration& calibration);
  // After the last slice.
  DeviceBuffer<uint32_t> collect(const Calibration& calibration);

 private:
  Call& call_;
  DeviceBuffer<Candidate> entries_;
  DeviceBuffer<uint32_t> words_;
  DeviceBuffer<uint32_t> shortlists_;
  Lists lists_;
  float* rank_cutoffs_;  // the part of each cutoff that is due to k, and not to max_distance
  size_t k_;
  bool is_fresh_ = true;
};

}  // namespace pgp::gpu::match
