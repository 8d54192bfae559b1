// The scan of bits: a few queries against the stored rows, at the speed of the memory.
#include <bit>

#include "cuda/common/launch.cuh"
#include "cuda/match/bit_selector.h"

namespace pgp::gpu::match {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kWordsInFlight = 4;

struct BitScanJob {
  Rows slice;
  Rows queries;
  Shuffle tiles{1};
  uint32_t first_row = 0;
  uint32_t first_tile = 0;
  // A wide row is shared by so many neighbouring threads, so that a warp's loads are coalesced.
  unsigned team = 1;
};

// A block for each tile and query. The queries of one tile run together and share it in the cache.
__global__ void __launch_bounds__(kThreads) scan_bit_tiles(BitScanJob job, BitLists lists) {
  const uint32_t query = blockIdx.x % lists.queries;
  const size_t tile = job.tiles[job.first_tile + blockIdx.x / lists.queries];
  const size_t row = (tile * kThreads + threadIdx.x) >> (__ffs(job.team) - 1);
  const bool exists = row < job.slice.count;
  const unsigned member = threadIdx.x & (job.team - 1);
  const uint32_t words = exists ? words_for(job.slice.width) : 0;
  const BitWord* p = job.queries.words(query);
  const BitWord* x = job.slice.words(row);
  BitPair pair{0, 0, exists ? job.slice.codes[row] : 0};
#pragma unroll kWordsInFlight
  for (uint32_t i = member; i < words; i += job.team) {
    pair.differing += __popcll(p[i] ^ x[i]);
    pair.either += __popcll(p[i] | x[i]);
  }
  for (unsigned distance = job.team / 2; distance > 0; distance /= 2) {
    pair.differing += __shfl_xor_sync(kFullWarp, pair.differing, distance);
    pair.either += __shfl_xor_sync(kFullWarp, pair.either, distance);
  }
  if (!exists || member != 0 || !lists.admits(lists.cutoffs[query], pair)) return;
  lists.put(query, lists.reserve(query, 1), pair, job.first_row + row);
}

class BitScan : public BitSelector {
 public:
  BitScan(Call& call, size_t width) : call_(call) {
    job_.team = std::clamp<size_t>(std::bit_floor(words_for(width) / kWordsInFlight), 1, kWarpSize);
  }

  size_t bytes_per_row() const override { return 0; }
  size_t tile_rows() const override { return kThreads / job_.team; }

  void load_queries(const Rows& queries) override { job_.queries = queries; }

  void load_rows(const Rows& slice, size_t first_row) override {
    job_.tiles = Shuffle(ceil_div(slice.count, tile_rows()));
    job_.slice = slice;
    job_.first_row = first_row;
  }

  void compare(size_t first_tile, size_t end_tile, const BitLists& lists) override {
    const size_t blocks = (end_tile - first_tile) * lists.queries;
    job_.first_tile = first_tile;
    launch(call_, scan_bit_tiles, {dim3(blocks), dim3(kThreads)}, job_, lists);
  }

 private:
  Call& call_;
  BitScanJob job_;
};

}  // namespace

std::unique_ptr<BitSelector> make_bit_scan(Call& call, size_t width) {
  return std::make_unique<BitScan>(call, width);
}

}  // namespace pgp::gpu::match
