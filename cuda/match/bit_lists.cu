#include <cub/block/block_reduce.cuh>

#include "cuda/common/launch.cuh"
#include "cuda/match/bit_lists.h"
#include "cuda/match/candidates.h"

namespace pgp::gpu::match {
namespace {

constexpr unsigned kLargeBlock = 512;

// How some keys lie around a value.
struct Split {
  uint32_t count_within;
  BitKey highest_within;
  BitKey lowest_beyond;
};

struct JoinSplits {
  __device__ Split operator()(const Split& a, const Split& b) const {
    return {a.count_within + b.count_within, std::max(a.highest_within, b.highest_within),
            std::min(a.lowest_beyond, b.lowest_beyond)};
  }
};

// The k-th lowest key, by bisection. Each bound moves on to the nearest key, which skips the gaps.
template <unsigned kThreads>
__device__ BitKey kth_key(const BitKey* keys, uint32_t count, uint32_t k, BitKey high) {
  using Reduce = cub::BlockReduce<Split, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ Split all;
  for (BitKey low = 0;;) {
    const BitKey middle = low + (high - low) / 2;
    Split own{0, 0, UINT64_MAX};
    for (uint32_t i = threadIdx.x; i < count; i += kThreads) {
      const BitKey key = keys[i];
      own = JoinSplits()(own, key <= middle ? Split{1, key, UINT64_MAX} : Split{0, 0, key});
    }
    own = Reduce(storage).Reduce(own, JoinSplits());
    if (threadIdx.x == 0) all = own;
    __syncthreads();
    const Split split = all;
    __syncthreads();
    if (split.count_within == k || low >= high) return split.highest_within;
    if (split.count_within > k) {
      high = split.highest_within;
    } else {
      low = split.lowest_beyond;
    }
  }
}

__global__ void open_lists(BitLists lists, BitKey cutoff, uint32_t* listed) {
  const size_t query = global_thread();
  if (query >= lists.queries) return;
  if (query == 0) *listed = 0;
  lists.counts[query] = 0;
  lists.cutoffs[query] = cutoff;
}

// A block for each query.
template <unsigned kThreads>
__global__ void __launch_bounds__(kThreads) tighten_lists(BitLists lists, uint32_t k) {
  __shared__ uint32_t kept;
  const uint32_t query = blockIdx.x;
  const uint32_t count = lists.counts[query];
  if (count > lists.capacity && threadIdx.x == 0) lists.cutoffs[query] = 0;
  if (count > lists.capacity || count <= k) return;
  BitKey* keys = lists.keys + size_t{query} * lists.capacity;
  RowNumber* rows = lists.rows + size_t{query} * lists.capacity;
  if (threadIdx.x == 0) kept = 0;
  const BitKey cutoff = kth_key<kThreads>(keys, count, k, lists.cutoffs[query]);
  for (uint32_t begin = 0; begin < count; begin += kThreads) {
    const uint32_t i = begin + threadIdx.x;
    const BitKey key = i < count ? keys[i] : UINT64_MAX;
    const RowNumber row = key <= cutoff ? rows[i] : 0;
    // Entries only move to places that have been read.
    __syncthreads();
    if (key > cutoff) continue;
    const uint32_t place = atomicAdd(&kept, 1);
    keys[place] = key;
    rows[place] = row;
  }
  if (threadIdx.x != 0) return;
  lists.counts[query] = k;
  lists.cutoffs[query] = cutoff;
}

// A block for each query.
__global__ void collect_lists(BitLists lists, uint32_t* words) {
  __shared__ uint32_t first;
  const uint32_t query = blockIdx.x;
  const bool has_overflowed = lists.counts[query] > lists.capacity;
  const uint32_t count = has_overflowed ? 0 : lists.counts[query];
  if (threadIdx.x == 0) {
    first = atomicAdd(words, count);
    // The list is the answer, so the host has nothing to prove.
    const Shortlist shortlist{has_overflowed ? NAN : INFINITY, first, count};
    reinterpret_cast<Shortlist*>(words + ShortlistLayout::kHeader)[query] = shortlist;
  }
  __syncthreads();
  uint32_t* to = words + ShortlistLayout::first_row(lists.queries) + first;
  const RowNumber* from = lists.rows + size_t{query} * lists.capacity;
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i];
}

// It may admit rows just beyond max_distance, which the Ranking then drops.
BitKey first_cutoff(const Problem& problem) {
  const double radius = problem.goal.max_distance;
  const double score =
      problem.space.metric() == Metric::kHamming ? radius : radius * kJaccardScale + 1;
  if (!(score >= 0)) return 0;
  return static_cast<BitKey>(std::min<double>(score, UINT32_MAX)) << 32 | kNoCode;
}

// Many short lists get a warp each.
bool takes_large_blocks(const BitLists& lists, uint32_t k) {
  return lists.queries <= 256 || k > 256;
}

}  // namespace

BitCandidates::BitCandidates(Call& call, const Problem& problem, size_t queries, size_t capacity,
                             size_t k)
    : call_(call),
      keys_(call, queries * (capacity + 1)),
      rows_(call, queries * (capacity + 1)),
      shortlists_(call, ShortlistLayout::first_row(queries) + queries * std::min(capacity, k)),
      lists_{keys_.data(),
             rows_.data(),
             rows_.data() + queries * capacity,
             keys_.data() + queries * capacity,
             static_cast<uint32_t>(capacity),
             static_cast<uint32_t>(queries),
             problem.space.metric()},
      k_(k) {
  launch(call, open_lists, grid_for(queries), lists_, first_cutoff(problem), shortlists_.data());
}

void BitCandidates::tighten() {
  const bool is_large = takes_large_blocks(lists_, k_);
  launch(call_, is_large ? tighten_lists<kLargeBlock> : tighten_lists<kWarpSize>,
         {dim3(lists_.queries), dim3(is_large ? kLargeBlock : kWarpSize)}, lists_, k_);
}

DeviceBuffer<uint32_t> BitCandidates::collect() {
  const unsigned threads = takes_large_blocks(lists_, k_) ? kLargeBlock : kWarpSize;
  launch(call_, collect_lists, {dim3(lists_.queries), dim3(threads)}, lists_, shortlists_.data());
  return std::move(shortlists_);
}

}  // namespace pgp::gpu::match
