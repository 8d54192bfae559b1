// AND and popcount on the ordinary cores. A warp takes a chunk of the baskets through a run of
// candidates, and keeps the intersections of the current prefix in registers.
#include <algorithm>

#include "cuda/common/warp.cuh"
#include "cuda/itemsets/kernels.h"
#include "cuda/itemsets/vectors.cuh"

namespace pgp::gpu::itemsets {
namespace {

constexpr unsigned kMaxWarps = 8;
constexpr unsigned kMaxRun = 128;
constexpr unsigned kChunkVectors = 2 * kWarpSize;
// The intersections kept: of the whole prefix, of all but its last row, and so on.
constexpr unsigned kCached = 4;

struct Runs {
  uint32_t length;           // candidates in each
  uint32_t* first_prefixes;  // of each run
  uint8_t* changed_rows;     // of each prefix: how many at its end are new, up to kCached
};

// One lane's share of a chunk.
struct Bits {
  uint4 low;
  uint4 high;

  __device__ friend Bits operator&(const Bits& a, const Bits& b) {
    return {a.low & b.low, a.high & b.high};
  }
};

// Adds three words bit by bit. Popcount is four times slower than logic, so adding first saves
// time.
__device__ uint32_t carry_save(uint32_t& sum, uint32_t a, uint32_t b) {
  const uint32_t carry = (a & b) | (sum & (a | b));
  sum ^= a ^ b;
  return carry;
}

__device__ uint32_t popcount(const Bits& bits) {
  uint32_t ones = bits.low.x;
  uint32_t twos = carry_save(ones, bits.low.y, bits.low.z);
  const uint32_t second = carry_save(ones, bits.low.w, bits.high.x);
  const uint32_t third = carry_save(ones, bits.high.y, bits.high.z);
  const uint32_t fours = carry_save(twos, second, third);
  return __popc(ones) + __popc(bits.high.w) + 2 * __popc(twos) + 4 * __popc(fours);
}

__global__ void plan_runs(BatchView batch, Runs runs) {
  const size_t prefix = global_thread();
  if (prefix >= batch.prefix_count) return;
  const uint32_t start = batch.prefix_starts[prefix];
  const uint32_t size = batch.prefix_starts[prefix + 1] - start;
  uint32_t changed = kCached;
  if (prefix > 0 && start - batch.prefix_starts[prefix - 1] == size) {
    const uint32_t* rows = batch.prefix_rows + start;
    uint32_t same = 0;
    while (same < size && rows[same] == (rows - size)[same]) ++same;
    changed = min(size - same, kCached);
  }
  runs.changed_rows[prefix] = changed;
  for (size_t run = ceil_div(batch.candidate_starts[prefix], runs.length);
       run * runs.length < batch.candidate_starts[prefix + 1]; ++run) {
    runs.first_prefixes[run] = prefix;
  }
}

// The run of a block, in shared memory.
struct Run {
  uint32_t rows[kMaxRun];
  uint32_t tallies[kMaxRun];
};

__device__ void count_chunk(const Slice& slice, const BatchView& batch, const Runs& runs,
                            uint32_t chunk, uint32_t first, uint32_t size, Run& run) {
  const uint32_t low = chunk * kChunkVectors + lane();
  const uint32_t high = low + kWarpSize;
  // A lane beyond the slice reads its last vector, and masks it out.
  const Bits inside{all_bits(low < slice.width), all_bits(high < slice.width)};
  const uint4* lows = slice.vectors + min(low, slice.width - 1);
  const uint4* highs = slice.vectors + min(high, slice.width - 1);
  const auto load = [&](uint32_t row) {
    return Bits{__ldg(lows + row * slice.stride), __ldg(highs + row * slice.stride)};
  };

  Bits cached[kCached];
  uint32_t prefix = runs.first_prefixes[blockIdx.x];
  for (uint32_t done = 0; done < size; ++prefix) {
    const unsigned changed = done == 0 ? kCached : runs.changed_rows[prefix];
    const uint32_t* rows = batch.prefix_rows + batch.prefix_starts[prefix];
    const uint32_t length = batch.prefix_starts[prefix + 1] - batch.prefix_starts[prefix];
    if (changed == kCached) {
      cached[kCached - 1] = inside;
      for (uint32_t i = 0; i + kCached <= length; ++i) {
        cached[kCached - 1] = cached[kCached - 1] & load(rows[i]);
      }
    }
#pragma unroll
    for (unsigned left_out = kCached - 1; left_out-- > 0;) {
      if (left_out >= changed) continue;
      cached[left_out] = cached[left_out + 1];
      if (left_out < length)
        cached[left_out] = cached[left_out] & load(rows[length - 1 - left_out]);
    }
    const uint32_t end = min(size, batch.candidate_starts[prefix + 1] - first);
#pragma unroll 2
    for (; done < end; ++done) {
      const uint32_t count = warp_sum(popcount(cached[0] & load(run.rows[done])));
      if (lane() == 0) atomicAdd(&run.tallies[done], count);
    }
  }
}

// Counts the block's run over every `step`-th chunk, from one of each warp's own.
__device__ void count_run(const Slice& slice, const BatchView& batch, const Runs& runs,
                          uint32_t first_chunk, uint32_t step) {
  __shared__ Run run;
  const uint32_t first = blockIdx.x * runs.length;
  const uint32_t size = min(runs.length, batch.candidate_count - first);
  for (uint32_t i = threadIdx.x; i < size; i += blockDim.x) {
    run.rows[i] = batch.candidates[first + i].row;
    run.tallies[i] = 0;
  }
  __syncthreads();
  for (uint32_t chunk = first_chunk + threadIdx.x / kWarpSize; chunk * kChunkVectors < slice.width;
       chunk += step) {
    count_chunk(slice, batch, runs, chunk, first, size, run);
  }
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < size; i += blockDim.x) {
    if (run.tallies[i] != 0) atomicAdd(&batch.candidates[first + i].count, run.tallies[i]);
  }
}

// Blocks that run together have the same baskets, which therefore stay in the cache.
__global__ void __launch_bounds__(kMaxWarps* kWarpSize)
    count_transaction_wise(Slice slice, BatchView batch, Runs runs) {
  const unsigned warps = blockDim.x / kWarpSize;
  count_run(slice, batch, runs, blockIdx.y * warps, gridDim.y * warps);
}

__global__ void __launch_bounds__(kMaxWarps* kWarpSize)
    count_candidate_wise(Slice slice, BatchView batch, Runs runs) {
  count_run(slice, batch, runs, 0, blockDim.x / kWarpSize);
}

class PopcountCounter : public BatchCounter {
 public:
  PopcountCounter(Call& call, const BatchView& batch, bool divides_baskets)
      : call_(call),
        batch_(batch),
        divides_baskets_(divides_baskets),
        run_length_(
            std::clamp<size_t>(batch.candidate_count / (16 * device_of(call).multiprocessors()),
                               divides_baskets ? 16 : 1, kMaxRun)),
        first_prefixes_(call, ceil_div(batch.candidate_count, run_length_)),
        changed_rows_(call, batch.prefix_count) {
    launch(call_, plan_runs, grid_for(batch.prefix_count), batch, runs());
  }

  size_t rows_read() const override { return batch_.weight; }

  void count(const Slice& slice) const override {
    const size_t chunks = ceil_div(slice.width, kChunkVectors);
    const unsigned warps = std::min<size_t>(chunks, kMaxWarps);
    const unsigned shares = divides_baskets_ ? std::min<size_t>(ceil_div(chunks, warps), 65535) : 1;
    launch(call_, divides_baskets_ ? count_transaction_wise : count_candidate_wise,
           {dim3(first_prefixes_.size(), shares), dim3(warps * kWarpSize)}, slice, batch_, runs());
  }

 private:
  Runs runs() const { return {run_length_, first_prefixes_.data(), changed_rows_.data()}; }

  Call& call_;
  BatchView batch_;
  bool divides_baskets_;
  uint32_t run_length_;
  DeviceBuffer<uint32_t> first_prefixes_;
  DeviceBuffer<uint8_t> changed_rows_;
};

}  // namespace

std::unique_ptr<BatchCounter> transaction_wise(Call& call, const BatchView& batch) {
  return std::make_unique<PopcountCounter>(call, batch, true);
}

std::unique_ptr<BatchCounter> candidate_wise(Call& call, const BatchView& batch) {
  return std::make_unique<PopcountCounter>(call, batch, false);
}

}  // namespace pgp::gpu::itemsets
