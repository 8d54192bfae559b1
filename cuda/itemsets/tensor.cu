// Counting as a product of bit matrices, on the tensor cores. Each warp computes a whole tile over
// baskets of its own.
#include <algorithm>

#include "cuda/common/launch.cuh"
#include "cuda/itemsets/kernels.h"
#include "cuda/itemsets/vectors.cuh"

namespace pgp::gpu::itemsets {
namespace {

constexpr unsigned kWarps = 4;
// The instruction gives each row of either matrix to four lanes, so a warp spans eight rows.
constexpr unsigned kLanesOfRow = 4;
constexpr unsigned kSpan = kWarpSize / kLanesOfRow;
constexpr unsigned kPrefixSpans = Tile::kPrefixes / kSpan;
constexpr unsigned kColumnSpans = Tile::kColumns / kSpan;
static_assert(kLanesOfRow == kBlockVectors);

struct TilingView {
  const Tile* tiles;
  const uint32_t* columns;
  const Cell* cells;
};

// Adds the counts of 16 prefixes by 8 columns over one block of baskets. The order of the baskets
// does not matter, so a lane brings 128 adjacent bits in place of the layout's scattered ones.
__device__ void multiply([[maybe_unused]] int (&sums)[4], [[maybe_unused]] uint4 upper,
                         [[maybe_unused]] uint4 lower, [[maybe_unused]] uint4 column) {
#if __CUDA_ARCH__ >= 800
  const auto half = [&](uint32_t a0, uint32_t a1, uint32_t a2, uint32_t a3, uint32_t b0,
                        uint32_t b1) {
    asm volatile(
        "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
  };
  half(upper.x, lower.x, upper.y, lower.y, column.x, column.y);
  half(upper.z, lower.z, upper.w, lower.w, column.z, column.w);
#else
  __trap();
#endif
}

// `share` is the width that one block takes of the slice.
__global__ void __launch_bounds__(kWarps* kWarpSize, 3)
    count_tiles(Slice slice, BatchView batch, TilingView tiling, uint32_t share) {
  __shared__ uint32_t totals[Tile::kPrefixes * Tile::kColumns];
  for (unsigned i = threadIdx.x; i < Tile::kPrefixes * Tile::kColumns; i += blockDim.x) {
    totals[i] = 0;
  }
  __syncthreads();

  // Positions beyond the tile's edges repeat its last prefix or column, and are never read.
  const Tile tile = tiling.tiles[blockIdx.x];
  const unsigned in_span = threadIdx.x % kWarpSize / kLanesOfRow;
  uint32_t starts[kPrefixSpans];
  uint32_t lasts[kPrefixSpans];
#pragma unroll
  for (unsigned i = 0; i < kPrefixSpans; ++i) {
    const uint32_t prefix = tile.first_prefix + min(i * kSpan + in_span, tile.prefixes - 1);
    starts[i] = batch.prefix_starts[prefix];
    lasts[i] = batch.prefix_starts[prefix + 1] - 1;
  }
  uint32_t columns[kColumnSpans];
#pragma unroll
  for (unsigned j = 0; j < kColumnSpans; ++j) {
    columns[j] = tiling.columns[tile.first_column + min(j * kSpan + in_span, tile.columns - 1)];
  }

  int sums[kPrefixSpans / 2][kColumnSpans][4] = {};
  const uint32_t end = min(slice.width, (blockIdx.y + 1) * share);
  for (uint32_t block = blockIdx.y * share + threadIdx.x / kWarpSize * kBlockVectors; block < end;
       block += kWarps * kBlockVectors) {
    const uint4* vectors = slice.vectors + block + threadIdx.x % kLanesOfRow;
    const auto load = [&](uint32_t row) { return __ldg(vectors + row * slice.stride); };
    uint4 items[kColumnSpans];
#pragma unroll
    for (unsigned j = 0; j < kColumnSpans; ++j) {
      items[j] = j * kSpan < tile.columns ? load(columns[j]) : all_bits(false);
    }
    uint4 shared = all_bits(true);
    for (uint32_t at = 0; at < tile.shared_rows; ++at) {
      shared = shared & load(batch.prefix_rows[starts[0] + at]);
    }
    uint4 prefixes[kPrefixSpans] = {shared, shared, shared, shared};
    for (uint32_t at = tile.shared_rows; at < tile.longest_prefix; ++at) {
#pragma unroll
      for (unsigned i = 0; i < kPrefixSpans; ++i) {
        prefixes[i] = prefixes[i] & load(batch.prefix_rows[min(starts[i] + at, lasts[i])]);
      }
    }
#pragma unroll
    for (unsigned j = 0; j < kColumnSpans; ++j) {
      if (j * kSpan >= tile.columns) break;
#pragma unroll
      for (unsigned i = 0; i < kPrefixSpans / 2; ++i) {
        multiply(sums[i][j], prefixes[2 * i], prefixes[2 * i + 1], items[j]);
      }
    }
  }

#pragma unroll
  for (unsigned j = 0; j < kColumnSpans; ++j) {
    if (j * kSpan >= tile.columns) break;
#pragma unroll
    for (unsigned i = 0; i < kPrefixSpans; ++i) {
      uint32_t* two = &totals[(i * kSpan + in_span) * Tile::kColumns + j * kSpan +
                              threadIdx.x % kLanesOfRow * 2];
      atomicAdd(two, sums[i / 2][j][i % 2 * 2]);
      atomicAdd(two + 1, sums[i / 2][j][i % 2 * 2 + 1]);
    }
  }
  __syncthreads();
  Extension* candidates = batch.candidates + batch.candidate_starts[tile.first_prefix];
  for (uint32_t i = threadIdx.x; i < tile.cells; i += blockDim.x) {
    const Cell cell = tiling.cells[tile.first_cell + i];
    if (totals[cell.position] != 0)
      atomicAdd(&candidates[cell.candidate].count, totals[cell.position]);
  }
}

class TensorCounter : public BatchCounter {
 public:
  TensorCounter(Call& call, const Tiling& tiling, const BatchView& batch)
      : call_(call),
        batch_(batch),
        tiles_(call, tiling.tiles),
        columns_(call, tiling.columns),
        cells_(call, tiling.cells) {
    for (const Tile& tile : tiling.tiles) {
      rows_read_ += tile.columns + kSpan * tile.shared_rows +
                    size_t{Tile::kPrefixes} * (tile.longest_prefix - tile.shared_rows);
    }
  }

  size_t rows_read() const override { return rows_read_; }

  void count(const Slice& slice) const override {
    // Narrow shares keep the baskets of the running blocks in the cache. Wide ones repay the sums.
    constexpr size_t kStep = kWarps * kBlockVectors;
    const size_t filling = slice.width * tiles_.size() / (8 * device_of(call_).multiprocessors());
    const size_t wanted = std::clamp<size_t>(filling, 8 * kStep, 64 * kStep);
    const uint32_t share = round_up(std::max(wanted, ceil_div(slice.width, 65535)), kStep);
    launch(call_, count_tiles,
           {dim3(tiles_.size(), ceil_div(slice.width, share)), dim3(kWarps * kWarpSize)}, slice,
           batch_, TilingView{tiles_.data(), columns_.data(), cells_.data()}, share);
  }

 private:
  Call& call_;
  BatchView batch_;
  DeviceBuffer<Tile> tiles_;
  DeviceBuffer<uint32_t> columns_;
  DeviceBuffer<Cell> cells_;
  size_t rows_read_ = 0;
};

}  // namespace

std::unique_ptr<BatchCounter> tensor(Call& call, const Batch& batch, size_t rows,
                                     const BatchView& view) {
  assert(device_of(call).capability() >= 80);
  return std::make_unique<TensorCounter>(call, tile(call, batch, rows), view);
}

}  // namespace pgp::gpu::itemsets
