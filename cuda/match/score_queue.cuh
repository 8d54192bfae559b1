// How both tensor kernels get the few scores that pass from their registers into the lists.
#pragma once

#include "cuda/common/launch.cuh"
#include "cuda/match/selector.h"

namespace pgp::gpu::match {

// A thread has the scores of a query in runs of 16: two rows out of each eight of a tile.
inline constexpr unsigned kRunScores = TensorLayout::kTile / 4;

// Picks the score of a thread's first or second query with its j-th row from a product of 64 rows.
__device__ __forceinline__ float score_in(const float4 (&product)[8], unsigned query, unsigned j) {
  const float4 four = product[j / 2];
  if (query == 0) return j % 2 == 0 ? four.x : four.y;
  return j % 2 == 0 ? four.z : four.w;
}

struct Run {
  uint32_t query;
  uint32_t tile;
};

// A thread that sees a score pass puts the whole run here. The warp then works off a full queue
// with every lane busy, and waits for the lists' counters only once.
struct ScoreQueue {
  static constexpr unsigned kTile = TensorLayout::kTile;
  static constexpr unsigned kSize = 2 * kWarpSize;

  float cutoffs[kTile];  // of the warp's tile of queries
  float scores[kRunScores][kSize];
  uint32_t queries[kSize];
  uint32_t first_positions[kSize];

  __device__ __forceinline__ void load_cutoffs(const ScoreLists& lists, uint32_t first_query) {
    for (unsigned i = threadIdx.x % kWarpSize; i < kTile; i += kWarpSize) {
      cutoffs[i] = first_query + i < lists.queries ? lists.cutoffs[first_query + i] : NAN;
    }
    __syncwarp();
  }

  // Takes those of a thread's runs that have a score within cutoff(i). score(i, j) is the j-th
  // score of run(i). `queued` is the queue's length, which the warp keeps in a register.
  template <unsigned kRuns, class Score, class Cutoff, class RunOf>
  __device__ __forceinline__ void offer(const Score& score, const Cutoff& cutoff, const RunOf& run,
                                        unsigned& queued, const Operands& operands,
                                        const ScoreLists& lists) {
    const unsigned lane = threadIdx.x % kWarpSize;
    unsigned pending = 0;
#pragma unroll
    for (unsigned i = 0; i < kRuns; ++i) {
      float best = score(i, 0);
#pragma unroll
      for (unsigned j = 1; j < kRunScores; ++j) best = fminf(best, score(i, j));
      pending |= (best <= cutoff(i) ? 1U : 0U) << i;
    }
    while (__any_sync(kFullWarp, pending != 0)) {
#pragma unroll
      for (unsigned i = 0; i < kRuns; ++i) {
        const bool passes = (pending >> i & 1) != 0;
        const unsigned passing = __ballot_sync(kFullWarp, passes);
        if (passing == 0 || queued > kSize - kWarpSize) continue;
        if (passes) {
          const unsigned slot = queued + __popc(passing & ((1U << lane) - 1));
#pragma unroll
          for (unsigned j = 0; j < kRunScores; ++j) scores[j][slot] = score(i, j);
          queries[slot] = run(i).query;
          first_positions[slot] = run(i).tile * kTile + lane % 4 * 2;
          pending &= ~(1U << i);
        }
        queued += __popc(passing);
      }
      if (queued > kSize - kWarpSize) {
        drain(queued, operands, lists);
        queued = 0;
      }
    }
  }

  __device__ __forceinline__ void drain(unsigned count, const Operands& operands,
                                        const ScoreLists& lists) {
    __syncwarp();
#pragma unroll 1
    for (unsigned slot = threadIdx.x % kWarpSize; slot < count; slot += kWarpSize) {
      const uint32_t query = queries[slot];
      const float cutoff = cutoffs[query % kTile];
      uint32_t passed = 0;
#pragma unroll 4
      for (unsigned i = 0; i < kRunScores; ++i)
        passed |= (scores[i][slot] <= cutoff ? 1U : 0U) << i;
#pragma unroll 1
      for (uint32_t position = lists.reserve(query, __popc(passed)); passed != 0;
           passed &= passed - 1) {
        const unsigned i = __ffs(passed) - 1;
        const RowNumber row = operands.row_numbers[first_positions[slot] + i / 2 * 8 + i % 2];
        lists.put(query, position++, {scores[i][slot], scores[i][slot], row});
      }
    }
    __syncwarp();
  }
};

}  // namespace pgp::gpu::match
