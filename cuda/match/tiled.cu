// The tiled kernel, for every form: a block holds 128 queries and 128 rows in shared memory, some
// columns at a time, and each thread keeps the sums of 8 x 8 pairs in registers.
#include "cuda/common/launch.cuh"
#include "cuda/match/scalar_math.cuh"
#include "cuda/match/selector.h"

namespace pgp::gpu::match {
namespace {

#include "core/match/terms-inl.h"

constexpr unsigned kTile = TiledLayout::kTile;
constexpr unsigned kChunk = TiledLayout::kColumnsAhead;
constexpr unsigned kOwn = 8;
constexpr unsigned kThreadsAcross = kTile / kOwn;
constexpr unsigned kThreads = kThreadsAcross * kThreadsAcross;
constexpr unsigned kQuadsPerColumn = kTile / 4;
constexpr unsigned kLoadsPerThread = kChunk * kQuadsPerColumn / kThreads;

// A thread has four members from each half of a tile, which keeps shared memory free of conflicts.
__device__ unsigned member_of(unsigned thread, unsigned own) {
  return own / 4 * (kTile / 2) + thread * 4 + own % 4;
}

struct Octet {
  float values[kOwn];

  PGP_KERNEL_INLINE Octet(const float4* column, unsigned thread) {
    const float4 low = column[thread];
    const float4 high = column[kThreadsAcross + thread];
    values[0] = low.x, values[1] = low.y, values[2] = low.z, values[3] = low.w;
    values[4] = high.x, values[5] = high.y, values[6] = high.z, values[7] = high.w;
  }
};

// Brings one side into shared memory. The next chunk waits in registers meanwhile.
struct ChunkLoader {
  const float4* next;
  float4 waiting[kLoadsPerThread];

  PGP_KERNEL_INLINE ChunkLoader(const void* operand, size_t tile, uint32_t columns)
      : next(static_cast<const float4*>(operand) + tile * columns * kQuadsPerColumn + threadIdx.x) {
    fetch();
  }

  PGP_KERNEL_INLINE void fetch() {
    for (unsigned i = 0; i < kLoadsPerThread; ++i, next += kThreads) waiting[i] = __ldg(next);
  }
  PGP_KERNEL_INLINE void deliver(float4* chunk) const {
    for (unsigned i = 0; i < kLoadsPerThread; ++i) chunk[i * kThreads + threadIdx.x] = waiting[i];
  }
};

struct TiledArgs {
  Operands operands;
  uint32_t numbers;
  float mismatch;
  uint32_t first_tile;
  uint32_t query_tiles;
};

template <Form kForm>
__global__ void __launch_bounds__(kThreads, PairSum<kForm, float>::kCounts ? 1 : 2)
    compare_tile_pairs(TiledArgs args, ScoreLists lists) {
  using Sum = PairSum<kForm, float>;
  __shared__ float4 query_chunk[kChunk * kQuadsPerColumn];
  __shared__ float4 row_chunk[kChunk * kQuadsPerColumn];
  const uint32_t query_tile = blockIdx.x % args.query_tiles;
  const size_t row_tile = args.first_tile + blockIdx.x / args.query_tiles;
  const unsigned down = threadIdx.x / kThreadsAcross;
  const unsigned across = threadIdx.x % kThreadsAcross;
  const uint32_t columns = args.operands.columns;

  Sum sums[kOwn][kOwn] = {};
  const auto add_column = [&](unsigned column, const auto& add) {
    const Octet queries(query_chunk + column * kQuadsPerColumn, down);
    const Octet rows(row_chunk + column * kQuadsPerColumn, across);
#pragma unroll
    for (unsigned i = 0; i < kOwn * kOwn; ++i) {
      add(sums[i / kOwn][i % kOwn], queries.values[i / kOwn], rows.values[i % kOwn]);
    }
  };

  ChunkLoader query_loader(args.operands.queries, query_tile, columns);
  ChunkLoader row_loader(args.operands.rows, row_tile, columns);
  for (uint32_t begin = 0; begin < columns; begin += kChunk) {
    __syncthreads();
    query_loader.deliver(query_chunk);
    row_loader.deliver(row_chunk);
    __syncthreads();
    if (begin + kChunk < columns) {
      query_loader.fetch();
      row_loader.fetch();
    }
    const unsigned count = min(kChunk, columns - begin);
    const unsigned numbers = min(count, args.numbers - min(args.numbers, begin));
#pragma unroll 2
    for (unsigned column = 0; column < numbers; ++column) {
      add_column(column, [](Sum& sum, float p, float x) { sum.add_number(p, x); });
    }
    if constexpr (takes_nominals(kForm)) {
#pragma unroll 1
      for (unsigned column = numbers; column < count; ++column) {
        add_column(column,
                   [&](Sum& sum, float p, float x) { sum.add_nominal(p, x, args.mismatch); });
      }
    }
  }

  const Octet biases(reinterpret_cast<const float4*>(args.operands.biases + row_tile * kTile),
                     across);
  const RowNumber* row_numbers = args.operands.row_numbers + row_tile * kTile;
#pragma unroll
  for (unsigned i = 0; i < kOwn; ++i) {
    const uint32_t query = query_tile * kTile + member_of(down, i);
    const float cutoff = query < lists.queries ? __ldg(&lists.cutoffs[query]) : NAN;
    float scores[kOwn];
    float best = NAN;
#pragma unroll
    for (unsigned j = 0; j < kOwn; ++j) {
      scores[j] = sums[i][j].score(biases.values[j]);
      best = fminf(best, scores[j]);
    }
    if (!(best <= cutoff)) continue;
    uint32_t passed = 0;
#pragma unroll
    for (unsigned j = 0; j < kOwn; ++j) passed += scores[j] <= cutoff ? 1 : 0;
    uint32_t position = lists.reserve(query, passed);
#pragma unroll
    for (unsigned j = 0; j < kOwn; ++j) {
      if (!(scores[j] <= cutoff)) continue;
      lists.put(query, position++, {scores[j], scores[j], row_numbers[member_of(across, j)]});
    }
  }
}

}  // namespace

void compare_in_tiles(Call& call, const Quantizer& quantizer, const Operands& operands,
                      size_t first_tile, size_t end_tile, const ScoreLists& lists) {
  const TiledArgs args{operands, quantizer.numbers, quantizer.mismatch(),
                       static_cast<uint32_t>(first_tile),
                       static_cast<uint32_t>(ceil_div(lists.queries, kTile))};
  const auto kernel = with_form(quantizer.kernel_form(), [](auto form) {
    constexpr Form kForm = decltype(form)::value;
    return &compare_tile_pairs<kForm>;
  });
  launch(call, kernel, {dim3((end_tile - first_tile) * args.query_tiles), dim3(kThreads)}, args,
         lists);
}

}  // namespace pgp::gpu::match
