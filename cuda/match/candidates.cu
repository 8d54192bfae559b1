#include <cub/block/block_reduce.cuh>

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

// Keys are in the order of the scores. An outlier's -Infinity says nothing of its distance, so that
// score comes last.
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

__global__ void open_lists(ScoreLists lists, float* rank_cutoffs, Calibration calibration,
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

// Lowers a query's cutoff to cover its k-th best score, and drops the rows beyond. A block takes
// each query.
__global__ void __launch_bounds__(1024)
    tighten_lists(ScoreLists lists, float* rank_cutoffs, Calibration calibration, uint32_t k) {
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
    // Entries only move to positions that have been read.
    __syncthreads();
    if (exists && entry.score <= cutoff) entries[atomicAdd(&kept, 1)] = entry;
  }
  __syncthreads();
  if (threadIdx.x == 0) lists.counts[query] = kept;
}

// Writes a query's Shortlist and its rows. A block takes each query.
__global__ void collect_lists(ScoreLists lists, const float* rank_cutoffs, Calibration calibration,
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

__global__ void open_bit_lists(BitLists lists, BitKey cutoff, uint32_t* listed) {
  const size_t query = global_thread();
  if (query >= lists.queries) return;
  if (query == 0) *listed = 0;
  lists.counts[query] = 0;
  lists.cutoffs[query] = cutoff;
}

// Keeps the best k of a list of bits, and lowers its cutoff to the k-th. A block takes each query.
template <unsigned kThreads>
__global__ void __launch_bounds__(kThreads) tighten_bit_lists(BitLists lists, uint32_t k) {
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
    // Entries only move to positions that have been read.
    __syncthreads();
    if (key > cutoff) continue;
    const uint32_t position = atomicAdd(&kept, 1);
    keys[position] = key;
    rows[position] = row;
  }
  if (threadIdx.x != 0) return;
  lists.counts[query] = k;
  lists.cutoffs[query] = cutoff;
}

// Writes the Shortlist and the rows of a list of bits. A block takes each query.
__global__ void collect_bit_lists(BitLists lists, uint32_t* words) {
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

// The cutoff may admit rows just beyond max_distance, which the Ranking then drops.
BitKey first_bit_cutoff(Metric metric, double max_distance) {
  const double score = metric == Metric::kHamming ? max_distance : max_distance * kJaccardScale + 1;
  if (!(score >= 0)) return 0;
  return static_cast<BitKey>(std::min<double>(score, UINT32_MAX)) << 32 | kNoCode;
}

}  // namespace

// Both kinds of list take the size of a Candidate for each entry, and once more for each query.
static_assert(sizeof(Candidate) == sizeof(BitKey) + sizeof(RowNumber) &&
              sizeof(Candidate) == sizeof(uint32_t) + 2 * sizeof(float));

CandidateLists::CandidateLists(Call& call, size_t queries, size_t capacity, size_t k,
                               double max_distance, std::optional<Metric> bit_metric)
    : call_(call),
      queries_(queries),
      capacity_(capacity),
      k_(std::min<size_t>(k, UINT32_MAX)),
      max_distance_(max_distance),
      bit_metric_(bit_metric),
      memory_(call, queries * (capacity + 1) * sizeof(Candidate)),
      shortlists_(call, ShortlistLayout::first_row(queries) +
                            queries * (bit_metric ? std::min(capacity, k) : capacity)) {}

ScoreLists CandidateLists::score_lists() const {
  assert(!bit_metric_);
  auto* entries = reinterpret_cast<Candidate*>(memory_.data());
  auto* counts = reinterpret_cast<uint32_t*>(entries + size_t{queries_} * capacity_);
  return {entries, counts, reinterpret_cast<float*>(counts + queries_), capacity_, queries_};
}

BitLists CandidateLists::bit_lists() const {
  const size_t entries = size_t{queries_} * capacity_;
  auto* keys = reinterpret_cast<BitKey*>(memory_.data());
  auto* rows = reinterpret_cast<RowNumber*>(keys + entries + queries_);
  return {keys, rows, rows + entries, keys + entries, capacity_, queries_, bit_metric_.value()};
}

// Many short lists get a warp each, and a few long ones large blocks.
unsigned CandidateLists::threads_per_query() const {
  if (bit_metric_) return queries_ <= 256 || k_ > 256 ? kLargeBlock : kWarpSize;
  return queries_ <= 256 ? 1024 : (k_ <= 64 ? kWarpSize : 128);
}

// Scores have new error bounds in each slice, so their cutoffs are derived anew.
void CandidateLists::begin_slice() {
  const bool is_fresh = std::exchange(is_fresh_, false);
  if (!bit_metric_) {
    launch(call_, open_lists, grid_for(queries_), score_lists(), rank_cutoffs(), calibration_,
           max_distance_, is_fresh, shortlists_.data());
  } else if (is_fresh) {
    launch(call_, open_bit_lists, grid_for(queries_), bit_lists(),
           first_bit_cutoff(*bit_metric_, max_distance_), shortlists_.data());
  }
}

void CandidateLists::tighten() {
  const Grid grid{dim3(queries_), dim3(threads_per_query())};
  if (!bit_metric_) {
    launch(call_, tighten_lists, grid, score_lists(), rank_cutoffs(), calibration_, k_);
  } else if (grid.threads.x == kLargeBlock) {
    launch(call_, tighten_bit_lists<kLargeBlock>, grid, bit_lists(), k_);
  } else {
    launch(call_, tighten_bit_lists<kWarpSize>, grid, bit_lists(), k_);
  }
}

void CandidateLists::run_rounds(const Rounds& rounds, const Calibration& calibration, Pacer& pacer,
                                FunctionRef<void(size_t, size_t)> compare) {
  calibration_ = calibration;
  begin_slice();
  const size_t most_tiles = static_cast<size_t>(rounds.longest_seconds / rounds.tile_seconds) + 1;
  for (size_t done = 0, goal = rounds.first_tiles; done < rounds.tiles;
       goal = done * rounds.growth) {
    // A small remainder is not worth a round of its own.
    if (goal + goal / 4 >= rounds.tiles) goal = rounds.tiles;
    const size_t end = std::min(goal, done + most_tiles);
    compare(done, end);
    tighten();
    pacer.note(rounds.tile_seconds * static_cast<double>(end - done) + rounds.fixed_seconds);
    done = end;
  }
}

DeviceBuffer<uint32_t> CandidateLists::collect() {
  const Grid grid{dim3(queries_), dim3(threads_per_query())};
  if (bit_metric_) {
    launch(call_, collect_bit_lists, grid, bit_lists(), shortlists_.data());
  } else {
    launch(call_, collect_lists, grid, score_lists(), rank_cutoffs(), calibration_,
           shortlists_.data());
  }
  return std::move(shortlists_);
}

}  // namespace pgp::gpu::match
