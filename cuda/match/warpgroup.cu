// The tensor kernel for many queries on Hopper, whose warpgroups multiply straight from shared
// memory.
//
// Each of a block's four warpgroups keeps 64 queries in its registers. The copy engine brings the
// rows through a ring of stages, once for all four. While one warpgroup looks through its scores,
// the others keep the tensor cores busy.
#include <algorithm>
#include <array>

#include "cuda/match/score_queue.cuh"

// The instructions of compute capability 9.0 that this kernel uses.
namespace pgp::gpu::hopper {

__device__ inline uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// A barrier in shared memory. A phase ends when all threads have arrived and the expected bytes
// have been copied.
struct Barrier {
  uint64_t state;

  __device__ void init(uint32_t arrivals) {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async;" ::"r"(shared_address(this)),
        "r"(arrivals)
        : "memory");
  }
  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  __device__ void arrive_expecting(uint32_t bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }
  // Copies from global to shared memory, by the copy engine.
  __device__ void copy(void* to, const void* from, uint32_t bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(to)),
        "l"(from), "r"(bytes), "r"(shared_address(this))
        : "memory");
  }
  __device__ void wait_for_end_of(uint32_t phase) {
    for (uint32_t has_ended = 0; has_ended == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, "
          "0, p; }"
          : "=r"(has_ended)
          : "r"(shared_address(this)), "r"(phase % 2)
          : "memory");
    }
  }
};

// A thread's part of a 64 by 64 product: for each eight rows, two with each of its two queries.
using Product = float4[8];

// Describes 16 columns of 64 rows in shared memory, in TensorLayout.
__device__ inline uint64_t describe(const void* rows) {
  constexpr uint64_t kToLaterColumns = 128;
  constexpr uint64_t kToLaterRows = 256;
  return shared_address(rows) / 16 % 16384 | kToLaterColumns / 16 << 16 | kToLaterRows / 16 << 32;
}

// Adds queries times rows to `d`, which is not to be touched until end_products().
__device__ __forceinline__ void multiply_add(Product& d, uint4 queries, uint64_t rows) {
#define PGP_FOUR(i) "+f"(d[i].x), "+f"(d[i].y), "+f"(d[i].z), "+f"(d[i].w)
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,"
      "%24,%25,%26,%27,%28,%29,%30,%31}, {%32,%33,%34,%35}, %36, 1, 1, 1, 0;"
      : PGP_FOUR(0), PGP_FOUR(1), PGP_FOUR(2), PGP_FOUR(3), PGP_FOUR(4), PGP_FOUR(5), PGP_FOUR(6),
        PGP_FOUR(7)
      : "r"(queries.x), "r"(queries.y), "r"(queries.z), "r"(queries.w), "l"(rows));
#undef PGP_FOUR
}

// Keeps the compiler from moving a use of the registers across this point.
template <unsigned kCount>
__device__ __forceinline__ void pin(Product (&products)[kCount]) {
#pragma unroll
  for (unsigned i = 0; i < 8 * kCount; ++i) {
    float4& d = products[i / 8][i % 8];
    asm volatile("" : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w)::"memory");
  }
}

template <unsigned kCount>
__device__ __forceinline__ void begin_products(Product (&products)[kCount]) {
  pin(products);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

template <unsigned kCount>
__device__ __forceinline__ void end_products(Product (&products)[kCount]) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(products);
}

}  // namespace pgp::gpu::hopper

namespace pgp::gpu::match {
namespace {

constexpr unsigned kTile = TensorLayout::kTile;
constexpr unsigned kGroups = 4;
constexpr unsigned kGroupWarps = 4;
constexpr unsigned kThreads = kGroups * kGroupWarps * kWarpSize;
constexpr unsigned kStageTiles = 2;
// The registers hold no more columns of a query than this.
constexpr unsigned kMostColumns = 128;

template <unsigned kSteps>
struct Shared {
  static constexpr unsigned kStages = kSteps <= 4 ? 8 : 4;

  struct Stage {
    uint16_t rows[kStageTiles][kSteps][kTile * TensorLayout::kStep];
    float2 biases[kStageTiles][kTile / 2];
  };

  Stage stages[kStages];
  hopper::Barrier filled[kStages];
  hopper::Barrier emptied[kStages];
  ScoreQueue queues[kGroups * kGroupWarps];
};

struct WarpgroupArgs {
  Operands operands;
  uint32_t first_tile;
  uint32_t end_tile;
  uint32_t tiles_per_block;
  uint32_t query_tiles;
};

// Blocks that differ in x have different queries and the same rows.
template <unsigned kSteps>
__global__ void __launch_bounds__(kThreads, 1)
    multiply_in_warpgroups([[maybe_unused]] WarpgroupArgs args, [[maybe_unused]] ScoreLists lists) {
#ifndef __CUDA_ARCH_FEAT_SM90_ALL
  __trap();
#else
  constexpr unsigned kStages = Shared<kSteps>::kStages;
  // The other stages let a warpgroup fall behind without holding up the rest.
  constexpr unsigned kStagesAhead = kStages / 2;
  extern __shared__ __align__(128) std::byte memory[];
  auto& shared = *reinterpret_cast<Shared<kSteps>*>(memory);
  const Operands& operands = args.operands;
  const unsigned lane = threadIdx.x % kWarpSize;
  const unsigned warp = threadIdx.x / kWarpSize;
  const uint32_t first_tile = args.first_tile + blockIdx.y * args.tiles_per_block;
  const uint32_t tiles = min(args.end_tile - first_tile, args.tiles_per_block);
  const uint32_t turns = (tiles + kStageTiles - 1) / kStageTiles;
  const unsigned groups = min(kGroups, args.query_tiles - blockIdx.x * kGroups);

  const auto fill = [&](uint32_t turn) {
    if (turn >= turns) return;
    auto& stage = shared.stages[turn % kStages];
    hopper::Barrier& filled = shared.filled[turn % kStages];
    if (turn >= kStages) shared.emptied[turn % kStages].wait_for_end_of(turn / kStages - 1);
    const size_t tile = first_tile + turn * kStageTiles;
    const uint32_t count = min(kStageTiles, tiles - turn * kStageTiles);
    filled.arrive_expecting(count * sizeof(stage) / kStageTiles);
    filled.copy(stage.rows,
                static_cast<const std::byte*>(operands.rows) + tile * sizeof(*stage.rows),
                count * sizeof(*stage.rows));
    filled.copy(stage.biases, operands.biases + tile * kTile, count * sizeof(*stage.biases));
  };
  if (threadIdx.x == 0) {
    for (unsigned i = 0; i < kStages; ++i) {
      shared.filled[i].init(1);
      shared.emptied[i].init(groups * kGroupWarps);
    }
    for (unsigned turn = 0; turn < kStagesAhead; ++turn) fill(turn);
  }
  __syncthreads();
  if (warp / kGroupWarps >= groups) return;

  // A thread has scores of this query, and of the one eight further on.
  const uint32_t query = blockIdx.x * kGroups * kTile + warp * 16 + lane / 4;
  uint4 queries[kSteps];
#pragma unroll
  for (unsigned step = 0; step < kSteps; ++step) {
    const auto pair = [&](unsigned later_query, unsigned later_column) {
      const size_t position = TensorLayout::position(
          query + 8 * later_query, step * TensorLayout::kStep + 8 * later_column + lane % 4 * 2,
          kSteps * TensorLayout::kStep, Side::kQuery);
      return static_cast<const uint32_t*>(operands.queries)[position / 2];
    };
    queries[step] = {pair(0, 0), pair(1, 0), pair(0, 1), pair(1, 1)};
  }
  ScoreQueue& queue = shared.queues[warp];
  queue.load_cutoffs(lists, query / kTile * kTile);
  const float cutoffs[2] = {queue.cutoffs[query % kTile], queue.cutoffs[query % kTile + 8]};

  unsigned queued = 0;
  for (uint32_t turn = 0; turn < turns; ++turn) {
    const auto& stage = shared.stages[turn % kStages];
    if (threadIdx.x == 0) fill(turn + kStagesAhead);
    shared.filled[turn % kStages].wait_for_end_of(turn / kStages);
    __syncwarp();
    hopper::Product scores[kStageTiles];
#pragma unroll
    for (unsigned i = 0; i < 8 * kStageTiles; ++i) {
      const float2 bias = stage.biases[i / 8][i % 8 * 4 + lane % 4];
      scores[i / 8][i % 8] = {bias.x, bias.y, bias.x, bias.y};
    }
    const uint64_t rows = hopper::describe(stage.rows);
    hopper::begin_products(scores);
#pragma unroll
    for (unsigned i = 0; i < kSteps * kStageTiles; ++i) {
      const unsigned step = i / kStageTiles;
      const unsigned tile = i % kStageTiles;
      hopper::multiply_add(scores[tile], queries[step],
                           rows + (tile * kSteps + step) * sizeof(**stage.rows) / 16);
    }
    hopper::end_products(scores);
    if (lane == 0) shared.emptied[turn % kStages].arrive();

    // The last stage may have one tile only.
    const uint32_t tile = turn * kStageTiles;
    queue.offer<2 * kStageTiles>(
        [&](unsigned i, unsigned j) { return score_in(scores[i / 2], i % 2, j); },
        [&](unsigned i) { return i < 2 || tile + 1 < tiles ? cutoffs[i % 2] : NAN; },
        [&](unsigned i) {
          return Run{query + i % 2 * 8, first_tile + tile + i / 2};
        },
        queued, operands, lists);
  }
  queue.drain(queued, operands, lists);
#endif
}

// A multiprocessor takes one block at a time, so the blocks should fill whole waves.
size_t stages_per_block(size_t stages, size_t query_blocks, size_t multiprocessors) {
  constexpr size_t kStartInStages = 5;
  const auto time_of = [&](size_t each) {
    return ceil_div(query_blocks * ceil_div(stages, each), multiprocessors) *
           (each + kStartInStages);
  };
  size_t best = stages;
  for (size_t parts = 2; parts <= std::min(stages, multiprocessors); ++parts) {
    best = std::min(best, ceil_div(stages, parts),
                    [&](size_t a, size_t b) { return time_of(a) < time_of(b); });
  }
  return best;
}

struct Variant {
  void (*kernel)(WarpgroupArgs, ScoreLists);
  size_t shared_bytes;
};

template <unsigned kSteps>
constexpr Variant kVariant{multiply_in_warpgroups<kSteps>, sizeof(Shared<kSteps>)};

}  // namespace

bool suits_warpgroups(Call& call, const Operands& operands, const ScoreLists& lists) {
  return device_of(call).capability() == 90 && operands.columns > 0 &&
         operands.columns <= kMostColumns && lists.queries > 2 * kTile;
}

void compare_in_warpgroups(Call& call, const Operands& operands, size_t first_tile, size_t end_tile,
                           const ScoreLists& lists) {
  constexpr std::array kVariants{kVariant<2>, kVariant<4>, kVariant<6>, kVariant<8>};
  const Variant variant = kVariants.at(operands.columns / TensorLayout::kColumnMultiple - 1);
  const size_t query_tiles = ceil_div(lists.queries, kTile);
  const size_t query_blocks = ceil_div(query_tiles, kGroups);
  const size_t tiles = end_tile - first_tile;
  const size_t tiles_per_block =
      kStageTiles * stages_per_block(ceil_div(tiles, kStageTiles), query_blocks,
                                     device_of(call).multiprocessors());
  const WarpgroupArgs args{operands, static_cast<uint32_t>(first_tile),
                           static_cast<uint32_t>(end_tile), static_cast<uint32_t>(tiles_per_block),
                           static_cast<uint32_t>(query_tiles)};
  launch(
      call, variant.kernel,
      {dim3(query_blocks, ceil_div(tiles, tiles_per_block)), dim3(kThreads), variant.shared_bytes},
      args, lists);
}

}  // namespace pgp::gpu::match
