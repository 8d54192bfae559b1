#include "cuda/common/warp.cuh"
#include "cuda/match/candidates.h"

namespace pgp::gpu::match {
namespace {

constexpr unsigned kDigits = 256;

__device__ Tolerance tolerance_of(const Calibration& calibration, uint32_t query) {
  return calibration.tolerances != nullptr ? calibration.tolerances[query] : Tolerance{};
}

__device__ double max_norm_of(const Calibration& calibration) {
  return calibration.max_norm != nullptr ? *calibration.max_norm : 0;
}

// Keys are in the order of the scores. An outlier's -Infinity says nothing of its distance, so it
// comes last.
__device__ uint32_t key_of(float score) {
  const uint32_t bits = __float_as_uint(score == -INFINITY ? INFINITY : score);
  return bits >> 31 != 0 ? ~bits : bits | 0x80000000U;
}

__device__ float score_of(uint32_t key) {
  return __uint_as_float(key >> 31 != 0 ? key & 0x7fffffffU : ~key);
}

// The k-th smallest `at_most`, found by a block, a byte at a time.
__device__ float kth_score(const Candidate* entries, uint32_t count, uint32_t k) {
  __shared__ uint32_t histogram[kDigits];
  __shared__ uint32_t found_digit;
  __shared__ uint32_t found_rank;
  constexpr unsigned kDigitsPerLane = kDigits / kWarpSize;
  uint32_t prefix = 0;
  uint32_t known = 0;
  for (int shift = 24; shift >= 0; shift -= 8) {
    for (unsigned digit = threadIdx.x; digit < kDigits; digit += blockDim.x) histogram[digit] = 0;
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
      const uint32_t key = key_of(entries[i].at_most);
      if ((key & known) == prefix) atomicAdd(&histogram[key >> shift & (kDigits - 1)], 1);
    }
    __syncthreads();
    if (threadIdx.x < kWarpSize) {
      const uint32_t* own = histogram + threadIdx.x * kDigitsPerLane;
      uint32_t total = 0;
      for (unsigned i = 0; i < kDigitsPerLane; ++i) total += own[i];
      const uint32_t before = warp_scan(total).before;
      if (before < k && k <= before + total) {
        uint32_t rank = k - before;
        unsigned digit = 0;
        for (; rank > own[digit]; ++digit) rank -= own[digit];
        found_digit = threadIdx.x * kDigitsPerLane + digit;
        found_rank = rank;
      }
    }
    __syncthreads();
    prefix |= found_digit << shift;
    known |= (kDigits - 1) << shift;
    k = found_rank;
  }
  return score_of(prefix);
}

__global__ void open_lists(Lists lists, float* rank_cutoffs, Calibration calibration,
                           double max_distance, bool is_fresh, uint32_t* listed) {
  const size_t query = global_thread();
  if (query >= lists.queries) return;
  const Tolerance tolerance = tolerance_of(calibration, query);
  if (is_fresh) {
    if (query == 0) *listed = 0;
    lists.counts[query] = 0;
    rank_cutoffs[query] = tolerance.is_usable ? INFINITY : NAN;
  }
  const float radius = tolerance.highest_score(max_distance, max_norm_of(calibration));
  lists.cutoffs[query] = radius < rank_cutoffs[query] ? radius : rank_cutoffs[query];
}

// A block for each query.
__global__ void __launch_bounds__(1024)
    tighten_lists(Lists lists, float* rank_cutoffs, Calibration calibration, uint32_t k) {
  __shared__ uint32_t kept;
  __shared__ float cutoff;
  const uint32_t query = blockIdx.x;
  const uint32_t count = lists.counts[query];
  if (count > lists.capacity) {
    if (threadIdx.x == 0) lists.cutoffs[query] = rank_cutoffs[query] = NAN;
    return;
  }
  if (count < k) return;
  Candidate* entries = lists.entries + size_t{query} * lists.capacity;
  const float kth = kth_score(entries, count, k);
  if (threadIdx.x == 0) {
    const float covering =
        tolerance_of(calibration, query).cutoff_covering(kth, max_norm_of(calibration));
    cutoff = rank_cutoffs[query] = fminf(rank_cutoffs[query], covering);
    lists.cutoffs[query] = fminf(lists.cutoffs[query], covering);
    kept = 0;
  }
  for (uint32_t begin = 0; begin < count; begin += blockDim.x) {
    const bool exists = begin + threadIdx.x < count;
    const Candidate entry = exists ? entries[begin + threadIdx.x] : Candidate{};
    // Entries only move to places that have been read.
    __syncthreads();
    if (exists && entry.score <= cutoff) entries[atomicAdd(&kept, 1)] = entry;
  }
  __syncthreads();
  if (threadIdx.x == 0) lists.counts[query] = kept;
}

// A block for each query.
__global__ void collect_lists(Lists lists, const float* rank_cutoffs, Calibration calibration,
                              uint32_t* words) {
  __shared__ uint32_t first;
  const uint32_t query = blockIdx.x;
  const float cutoff = rank_cutoffs[query];
  const bool is_given_up = isnan(cutoff) || lists.counts[query] > lists.capacity;
  const uint32_t count = is_given_up ? 0 : lists.counts[query];
  if (threadIdx.x == 0) {
    double least = is_given_up ? NAN : INFINITY;
    if (!is_given_up && cutoff < INFINITY) {
      least = tolerance_of(calibration, query).least_distance(cutoff, max_norm_of(calibration));
    }
    first = atomicAdd(words, count);
    reinterpret_cast<Shortlist*>(words + ShortlistLayout::kHeader)[query] = {least, first, count};
  }
  __syncthreads();
  uint32_t* rows = words + ShortlistLayout::first_row(lists.queries) + first;
  const Candidate* entries = lists.entries + size_t{query} * lists.capacity;
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) rows[i] = entries[i].row;
}

// Many short lists get a warp each, and a few long ones large blocks.
Grid block_per_query(const Lists& lists, size_t k) {
  const unsigned threads = lists.queries <= 256 ? 1024 : (k <= 64 ? kWarpSize : 128);
  return {dim3(lists.queries), dim3(threads)};
}

}  // namespace

Candidates::Candidates(Call& call, size_t queries, size_t capacity, size_t k)
    : call_(call),
      entries_(call, queries * capacity),
      words_(call, 3 * queries),
      shortlists_(call, ShortlistLayout::first_row(queries) + queries * capacity),
      lists_{entries_.data(), words_.data(), reinterpret_cast<float*>(words_.data() + queries),
             static_cast<uint32_t>(capacity), static_cast<uint32_t>(queries)},
      rank_cutoffs_(lists_.cutoffs + queries),
      k_(std::min<size_t>(k, UINT32_MAX)) {}

void Candidates::begin_slice(const Calibration& calibration, double max_distance) {
  launch(call_, open_lists, grid_for(lists_.queries), lists_, rank_cutoffs_, calibration,
         max_distance, std::exchange(is_fresh_, false), shortlists_.data());
}

void Candidates::tighten(const Calibration& calibration) {
  launch(call_, tighten_lists, block_per_query(lists_, k_), lists_, rank_cutoffs_, calibration,
         static_cast<uint32_t>(k_));
}

DeviceBuffer<uint32_t> Candidates::collect(const Calibration& calibration) {
  launch(call_, collect_lists, block_per_query(lists_, k_), lists_, rank_cutoffs_, calibration,
         shortlists_.data());
  return std::move(shortlists_);
}

}  // namespace pgp::gpu::match
