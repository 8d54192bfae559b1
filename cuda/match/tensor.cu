// The tensor kernel: scores as a half-precision matrix product that is never stored.
//
// A warp multiplies 64 queries by 64 rows at a time. The operands lie so that the warp loads them
// straight through the cache into its registers, and never waits for another warp. The sums start
// from the rows' biases, which leaves one minimum for each pair to find the few that pass.
#include <algorithm>

#include "cuda/match/score_queue.cuh"

namespace pgp::gpu::match {
namespace {

constexpr unsigned kTile = TensorLayout::kTile;
constexpr unsigned kWarps = 4;
constexpr unsigned kFragments = 4;                       // of 16 members, on each side
constexpr unsigned kStepLoads = kFragments * kWarpSize;  // of 16 bytes
constexpr unsigned kOwnQueries = 2 * kFragments;         // that a thread has scores of
constexpr unsigned kRowOctets = 2 * kFragments;          // a thread has two rows of each

// c + a * b, for 16 queries and 8 rows over 16 columns.
__device__ __forceinline__ float4 multiply_add(uint4 a, uint32_t b_low, uint32_t b_high, float4 c) {
  float4 d;
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%10,%11,%12,%13};"
      : "=f"(d.x), "=f"(d.y), "=f"(d.z), "=f"(d.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high), "f"(c.x), "f"(c.y),
        "f"(c.z), "f"(c.w));
#else
  d = c;
  for (int half = 0; half < 2; ++half) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
        "{%0,%1,%2,%3};"
        : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)
        : "r"(half == 0 ? a.x : a.z), "r"(half == 0 ? a.y : a.w), "r"(half == 0 ? b_low : b_high));
  }
#endif
  return d;
}

// One lane's share of 16 columns of both sides.
struct Step {
  uint4 queries[kFragments];
  uint2 rows[kRowOctets];

  __device__ __forceinline__ void load(const uint4* query_step, const uint2* row_step) {
#pragma unroll
    for (unsigned i = 0; i < kFragments; ++i) {
      rows[2 * i] = __ldg(row_step + 2 * i * kWarpSize);
      rows[2 * i + 1] = __ldg(row_step + (2 * i + 1) * kWarpSize);
      queries[i] = __ldg(query_step + i * kWarpSize);
    }
  }
};

struct Scores {
  float4 values[kFragments][kRowOctets];

  // start(fragment, octet) gives what the products are added to.
  template <class Start>
  __device__ __forceinline__ void multiply(const Step& step, const Start& start) {
#pragma unroll
    for (unsigned octet = 0; octet < kRowOctets; ++octet) {
      const uint2 rows = step.rows[octet];
#pragma unroll
      for (unsigned i = 0; i < kFragments; ++i) {
        values[i][octet] = multiply_add(step.queries[i], rows.x, rows.y, start(i, octet));
      }
    }
  }
  __device__ __forceinline__ void add(const Step& step) {
    multiply(step, [this](unsigned i, unsigned octet) { return values[i][octet]; });
  }
};

struct TensorArgs {
  Operands operands;
  uint32_t first_tile;
  uint32_t end_tile;
  uint32_t tiles_per_warp;
  uint32_t query_tiles;
};

// Neighbouring warps have different queries and the same rows.
__global__ void __launch_bounds__(kWarps* kWarpSize, 2)
    multiply_tiles(TensorArgs args, ScoreLists lists) {
  __shared__ ScoreQueue queues[kWarps];
  ScoreQueue& queue = queues[threadIdx.x / kWarpSize];
  const unsigned lane = threadIdx.x % kWarpSize;
  const uint32_t warp = blockIdx.x * kWarps + threadIdx.x / kWarpSize;
  const uint32_t query_tile = warp % args.query_tiles;
  uint32_t tile = args.first_tile + warp / args.query_tiles * args.tiles_per_warp;
  if (tile >= args.end_tile) return;
  const uint32_t end_tile = min(args.end_tile, tile + args.tiles_per_warp);

  const uint32_t first_query = query_tile * kTile;
  queue.load_cutoffs(lists, first_query);
  float2 biases[kRowOctets];
  const auto load_biases = [&](size_t of_tile) {
    const auto* pairs = reinterpret_cast<const float2*>(args.operands.biases + of_tile * kTile);
#pragma unroll
    for (unsigned i = 0; i < kRowOctets; ++i) biases[i] = __ldg(pairs + 4 * i + lane % 4);
  };

  const uint32_t tile_loads = args.operands.columns / TensorLayout::kStep * kStepLoads;
  const uint4* queries =
      static_cast<const uint4*>(args.operands.queries) + size_t{query_tile} * tile_loads + lane;
  // Rows come in loads of half the size. A lane takes four of a row's columns.
  const uint2* rows = static_cast<const uint2*>(args.operands.rows) +
                      size_t{tile} * 2 * tile_loads + lane % 4 / 2 * 16 + lane / 4 * 2 + lane % 2;
  Step even;
  Step odd;
  even.load(queries, rows);
  load_biases(tile);
  unsigned queued = 0;
  for (; tile < end_tile; ++tile) {
    // While one step is multiplied, the next is on its way.
    Scores scores;
    odd.load(queries + kStepLoads, rows + 2 * kStepLoads);
    scores.multiply(even, [&](unsigned, unsigned octet) {
      return float4{biases[octet].x, biases[octet].y, biases[octet].x, biases[octet].y};
    });
#pragma unroll 1
    for (uint32_t offset = 2 * kStepLoads; offset < tile_loads; offset += 2 * kStepLoads) {
      even.load(queries + offset, rows + 2 * offset);
      scores.add(odd);
      odd.load(queries + offset + kStepLoads, rows + 2 * (offset + kStepLoads));
      scores.add(even);
    }
    rows += 2 * tile_loads;
    even.load(queries, rows);
    load_biases(tile + 1);
    scores.add(odd);

    // The cutoffs stay in shared memory, since the registers are all taken.
    queue.offer<kOwnQueries>(
        [&](unsigned i, unsigned j) { return score_in(scores.values[i / 2], i % 2, j); },
        [&](unsigned i) { return queue.cutoffs[8 * i + lane / 4]; },
        [&](unsigned i) {
          return Run{first_query + 8 * i + lane / 4, tile};
        },
        queued, args.operands, lists);
  }
  queue.drain(queued, args.operands, lists);
}

}  // namespace

void compare_on_tensor_cores(Call& call, const Operands& operands, size_t first_tile,
                             size_t end_tile, const ScoreLists& lists) {
  constexpr size_t kWarpsPerMultiprocessor = 64;  // enough turns that the last leaves few idle
  const size_t query_tiles = ceil_div(lists.queries, kTile);
  const size_t tiles = end_tile - first_tile;
  const size_t tiles_per_warp = std::clamp<size_t>(
      query_tiles * tiles / (kWarpsPerMultiprocessor * device_of(call).multiprocessors()), 1, 64);
  const TensorArgs args{operands, static_cast<uint32_t>(first_tile),
                        static_cast<uint32_t>(end_tile), static_cast<uint32_t>(tiles_per_warp),
                        static_cast<uint32_t>(query_tiles)};
  const size_t warps = query_tiles * ceil_div(tiles, tiles_per_warp);
  launch(call, multiply_tiles, grid_for(warps * kWarpSize, kWarps * kWarpSize), args, lists);
}

}  // namespace pgp::gpu::match
