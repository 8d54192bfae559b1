// Each query's list of rows that may be among its best k, and the rounds that fill the lists.
//
// Keeping a heap for each query would make a GPU's threads wait for each other. So a query has only
// a cutoff, and a kernel appends to the query's list every row that scores within it. For most
// pairs that is one comparison.
//
// The table is compared in rounds, each of which has several times the rows of all rounds before
// it. After a round, another kernel lowers each cutoff to just above the k-th best score so far,
// and drops the rows beyond it. The rows come in shuffled order, so a round adds only a few times k
// rows to a list. A list that overflows nevertheless is given up, and its query is searched again.
#pragma once

#include <optional>

#include "core/match/quantizer.h"
#include "cuda/families.h"
#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu::match {

struct Candidate {
  float score;    // compared with the cutoff
  float at_most;  // the scan's upper bound, or else the score again
  RowNumber row;
};

// The lists of rows of numbers, as kernels see them.
struct ScoreLists {
  Candidate* entries;
  uint32_t* counts;  // beyond `capacity` if the list has overflowed
  float* cutoffs;    // NaN, which nothing passes, for a query that was given up
  uint32_t capacity;
  uint32_t queries;

#ifdef __CUDACC__
  // Reserves `count` entries of the query's list for put(), and returns the first.
  __device__ uint32_t reserve(uint32_t query, uint32_t count) const {
    return atomicAdd(&counts[query], count);
  }
  __device__ void put(uint32_t query, uint32_t position, const Candidate& candidate) const {
    if (position < capacity) entries[size_t{query} * capacity + position] = candidate;
  }
#endif
};

// Rows of bits are ranked by an exact key, which also says who wins a tie. So no two are equal, and
// a list ends with just k rows however many are equally near.
//
// A key has a pair's score in the upper half, and the row's rank in the TieOrder in the lower.
using BitKey = uint64_t;

// Under hamming the score is the distance. Under jaccard the score is the distance times this
// factor, rounded down, which keeps any two fractions of up to kMaxFeatures bits apart.
inline constexpr uint32_t kJaccardScale = UINT32_MAX;
static_assert(kMaxFeatures * (kMaxFeatures - 1) < kJaccardScale);

struct BitPair {
  uint32_t differing;
  uint32_t either;
  Code rank;
};

// The lists of rows of bits, as kernels see them.
struct BitLists {
  BitKey* keys;
  RowNumber* rows;
  uint32_t* counts;  // beyond `capacity` if the list has overflowed
  BitKey* cutoffs;   // the highest key that is wanted
  uint32_t capacity;
  uint32_t queries;
  Metric metric;

#ifdef __CUDACC__
  // Whether the pair's key is within the cutoff. The test needs no division and no branch.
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

  // Reserves `count` entries of the query's list for put(), and returns the first.
  __device__ uint32_t reserve(uint32_t query, uint32_t count) const {
    return atomicAdd(&counts[query], count);
  }

  __device__ void put(uint32_t query, uint32_t position, const BitPair& pair, RowNumber row) const {
    if (position >= capacity) return;
    uint64_t score = pair.differing;
    if (metric == Metric::kJaccard) score = score * kJaccardScale / max(pair.either, 1U);
    keys[size_t{query} * capacity + position] = score << 32 | pair.rank;
    rows[size_t{query} * capacity + position] = row;
  }
#endif
};

// What the host downloads for each query.
struct Shortlist {
  // Every row that is not listed is farther than this or than max_distance. NaN if the query was
  // given up.
  double least_distance;
  uint32_t first;
  uint32_t count;
};

// The download, in 32-bit words: a header that begins with the number of listed rows, the
// Shortlists, and their rows.
struct ShortlistLayout {
  static constexpr size_t kHeader = 2;
  PGP_HOST_DEVICE static size_t first_row(size_t queries) {
    return kHeader + queries * sizeof(Shortlist) / sizeof(uint32_t);
  }
};

// The error bounds that relate scores to distances. The scan has null pointers, since its scores
// are distances.
struct Calibration {
  const Tolerance* tolerances = nullptr;
  const float* max_norm = nullptr;
};

// How a slice's tiles are divided into rounds.
struct Rounds {
  size_t tiles;
  size_t first_tiles;    // of the first round; at least 1
  size_t growth;         // each round multiplies the tiles compared so far by this
  double tile_seconds;   // to compare one tile with all queries
  double fixed_seconds;  // for each round
  double longest_seconds = Pacer::kLongestLaunch;
};

// The lists of one batch of queries, in GPU memory.
class CandidateLists {
 public:
  // Two passes may be waiting with their shortlists.
  static constexpr size_t kBytesPerEntry = sizeof(Candidate) + 2 * sizeof(RowNumber);

  // With a `bit_metric` kernels fill bit_lists(), and otherwise score_lists().
  CandidateLists(Call& call, size_t queries, size_t capacity, size_t k,
                 double max_distance = kInfinity, std::optional<Metric> bit_metric = {});

  size_t queries() const { return queries_; }
  size_t capacity() const { return capacity_; }
  size_t k() const { return k_; }
  ScoreLists score_lists() const;
  BitLists bit_lists() const;

  // Takes the lists through one slice, whose rows must be loaded. compare(first tile, end tile)
  // queues the kernel that appends to the lists.
  void run_rounds(const Rounds& rounds, const Calibration& calibration, Pacer& pacer,
                  FunctionRef<void(size_t, size_t)> compare);

  // After the last slice, returns the lists in a ShortlistLayout.
  DeviceBuffer<uint32_t> collect();

 private:
  // The part of each cutoff of score_lists() that is due to k, and not to max_distance.
  float* rank_cutoffs() const { return score_lists().cutoffs + queries_; }
  unsigned threads_per_query() const;
  void begin_slice();
  void tighten();

  Call& call_;
  uint32_t queries_;
  uint32_t capacity_;
  uint32_t k_;
  double max_distance_;
  std::optional<Metric> bit_metric_;
  Calibration calibration_;
  DeviceBuffer<std::byte> memory_;
  DeviceBuffer<uint32_t> shortlists_;
  bool is_fresh_ = true;
};

}  // namespace pgp::gpu::match
