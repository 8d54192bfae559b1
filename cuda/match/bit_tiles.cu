// Many queries against rows of bits: a product of bit matrices that is never stored.
//
// A warp counts the common bits of 64 queries and 64 rows, 256 bits at a step, with the 1-bit
// tensor instruction or else on the ordinary cores. Both sides are first laid out in the order of
// that instruction's registers. A BitCutoff then costs each pair one multiply-add and half a
// maximum, and only the few pairs near one that passes get their exact keys.
#include "core/match/bit_cutoff.h"
#include "cuda/common/warp.cuh"
#include "cuda/match/selector.h"

namespace pgp::gpu::match {
namespace {

constexpr unsigned kTile = 64;
constexpr unsigned kWarps = 4;
// Four lanes share a query or a row, and each has one of a step's four words.
constexpr unsigned kStepWords = 4;
// A fragment is two octets of queries or rows, in one uint4 for each lane.
constexpr unsigned kFragments = kTile / 16;
constexpr unsigned kStepLoads = kFragments * kWarpSize;
// A thread has the counts of one query of each octet, with two rows of each octet.
constexpr unsigned kOwnQueries = 2 * kFragments;
constexpr unsigned kOwnRows = 4 * kFragments;

// A count's bits, read as a float, are the count times 2^-149. So a count needs no conversion, if
// the gain is scaled up and the other terms down.
constexpr float kGainScale = 0x1p90F;
constexpr float kTermScale = 0x1p-59F;
static_assert(BitCutoff::kLargestGain * kGainScale < FLT_MAX);
// This offset makes both sides of a cutoff's test positive, so that they compare as integers.
constexpr float kOffset = 2 * kMaxFeatures;

struct Member {
  uint32_t bits;
  Code rank;
};

// The queries or the rows, as the kernel reads them. Rows lie in shuffled order.
struct Side {
  uint4* fragments = nullptr;  // by tile, step, fragment and lane
  Member* members = nullptr;
  float* terms = nullptr;  // of the rows: -x in a BitCutoff's test
  uint32_t count = 0;
};

struct TileArgs {
  Side queries;
  Side rows;
  Shuffle order{1};
  uint32_t first_row = 0;
  uint32_t words = 0;
  uint32_t steps = 0;
  uint32_t first_tile = 0;
  uint32_t end_tile = 0;
  uint32_t tiles_per_warp = 0;
};

// Lays out the queries or the rows as a Side. A thread takes one lane of one fragment.
template <bool kAreRows>
__global__ void lay_out(Rows from, TileArgs args) {
  const Side& side = kAreRows ? args.rows : args.queries;
  const size_t tile = global_thread() / kStepLoads;
  const unsigned load = global_thread() % kStepLoads;
  const unsigned in_octet = lane() / kStepWords;
  size_t positions[2];
  const BitWord* sources[2];
  Member members[2];
  for (unsigned half = 0; half < 2; ++half) {
    const unsigned octet = load / kWarpSize * 2 + half;
    // The rows that one thread has counts of get adjacent positions.
    positions[half] = tile * kTile + (kAreRows ? in_octet / 2 * kOwnRows + octet * 2 + in_octet % 2
                                               : octet * 8 + in_octet);
    const bool exists = positions[half] < from.count;
    const size_t row = kAreRows ? args.order[positions[half]] : positions[half];
    sources[half] = exists ? from.words(row) : nullptr;
    members[half] = {0, kAreRows && exists ? from.codes[row] : kNoCode};
  }
  for (uint32_t step = 0; step < args.steps; ++step) {
    const uint32_t word = step * kStepWords + lane() % kStepWords;
    uint2 own[2];
    for (unsigned half = 0; half < 2; ++half) {
      const BitWord bits = sources[half] != nullptr && word < args.words ? sources[half][word] : 0;
      own[half] = {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32)};
      members[half].bits += __popcll(bits);
    }
    side.fragments[(tile * args.steps + step) * kStepLoads + load] =
        kAreRows ? uint4{own[0].x, own[0].y, own[1].x, own[1].y}
                 : uint4{own[0].x, own[1].x, own[0].y, own[1].y};
  }
  for (unsigned half = 0; half < 2; ++half) {
    uint32_t& bits = members[half].bits;
    bits += __shfl_xor_sync(kFullWarp, bits, 1);
    bits += __shfl_xor_sync(kFullWarp, bits, 2);
    if (lane() % kStepWords != 0) continue;
    side.members[positions[half]] = members[half];
    if constexpr (kAreRows) {
      side.terms[positions[half]] = sources[half] != nullptr ? (kOffset - bits) * kTermScale : -1;
    }
  }
}

// One lane's share of a step of both sides.
struct Step {
  uint4 queries[kFragments];
  uint4 rows[kFragments];

  __device__ __forceinline__ void load(const uint4* of_queries, const uint4* of_rows) {
#pragma unroll
    for (unsigned i = 0; i < kFragments; ++i) {
      queries[i] = __ldg(of_queries + i * kWarpSize + lane());
      rows[i] = __ldg(of_rows + i * kWarpSize + lane());
    }
  }
};

// The bits that each of a thread's queries has in common with each of its rows.
struct Counts {
  uint32_t of[kOwnQueries][kOwnRows];

  template <bool kIsFirst>
  __device__ __forceinline__ void multiply([[maybe_unused]] const Step& step) {
#if __CUDA_ARCH__ >= 800
#pragma unroll
    for (unsigned i = 0; i < kFragments; ++i) {
#pragma unroll
      for (unsigned octet = 0; octet < 2 * kFragments; ++octet) {
        const uint4 a = step.queries[i];
        const uint4 b = step.rows[octet / 2];
        uint32_t* upper = &of[2 * i][2 * octet];
        uint32_t* lower = &of[2 * i + 1][2 * octet];
        asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
            "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"
            : "=r"(upper[0]), "=r"(upper[1]), "=r"(lower[0]), "=r"(lower[1])
            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(octet % 2 == 0 ? b.x : b.z),
              "r"(octet % 2 == 0 ? b.y : b.w), "r"(kIsFirst ? 0 : upper[0]),
              "r"(kIsFirst ? 0 : upper[1]), "r"(kIsFirst ? 0 : lower[0]),
              "r"(kIsFirst ? 0 : lower[1]));
      }
    }
#else
    __trap();
#endif
  }

  // Without the instruction, a thread itself reads every word of its queries and rows.
  __device__ __forceinline__ void count(const uint4* queries, const uint4* rows, uint32_t words) {
    *this = {};
#pragma unroll 1
    for (uint32_t word = 0; word < words; ++word) {
      const uint32_t first = word / kStepWords * kStepLoads + word % kStepWords;
      uint4 own[kFragments];
#pragma unroll
      for (unsigned i = 0; i < kFragments; ++i) {
        own[i] = __ldg(queries + first + i * kWarpSize + lane() / 4 * kStepWords);
      }
#pragma unroll
      for (unsigned j = 0; j < 2 * kFragments; ++j) {
        const uint4 b =
            __ldg(rows + first + j / 2 * kWarpSize + (lane() % 4 * 2 + j % 2) * kStepWords);
        const unsigned row = j / 2 * 4 + j % 2;
#pragma unroll
        for (unsigned i = 0; i < kFragments; ++i) {
          const uint4 a = own[i];
          of[2 * i][row] += __popc(a.x & b.x) + __popc(a.z & b.y);
          of[2 * i][row + 2] += __popc(a.x & b.z) + __popc(a.z & b.w);
          of[2 * i + 1][row] += __popc(a.y & b.x) + __popc(a.w & b.y);
          of[2 * i + 1][row + 2] += __popc(a.y & b.z) + __popc(a.w & b.w);
        }
      }
    }
  }
};

// A warp's queries, and the counts that wait for their exact keys. A thread that sees a pair pass
// puts all its counts of that query here, and the warp works them off with every lane busy.
struct Backlog {
  static constexpr unsigned kSize = 2 * kWarpSize;

  BitCutoff cutoffs[kTile];  // scaled
  uint32_t counts[kOwnRows][kSize];
  uint32_t queries[kSize];
  uint32_t first_positions[kSize];

  __device__ __forceinline__ void open(uint32_t first_query, const TileArgs& args,
                                       const BitLists& lists) {
    for (uint32_t query = first_query + lane(); query < first_query + kTile; query += kWarpSize) {
      BitCutoff cutoff = BitCutoff::for_no_row();
      if (query < lists.queries) {
        cutoff = BitCutoff::within(lists.metric, lists.radius_of(lists.cutoffs[query]),
                                   args.queries.members[query].bits);
      }
      cutoffs[query % kTile] = {cutoff.gain * kGainScale, (kOffset + cutoff.least) * kTermScale};
    }
    __syncwarp();
  }

  __device__ __forceinline__ void settle(unsigned size, const TileArgs& args,
                                         const BitLists& lists) {
    __syncwarp();
#pragma unroll 1
    for (unsigned slot = lane(); slot < size; slot += kWarpSize) {
      const uint32_t query = queries[slot];
      const uint32_t first = first_positions[slot];
      const uint32_t query_bits = args.queries.members[query].bits;
      const BitKey cutoff = lists.cutoffs[query];
      const auto* members = reinterpret_cast<const uint2*>(args.rows.members + first);
      const auto pair_at = [&](unsigned i) {
        const uint2 row = __ldg(members + i);
        const uint32_t either = query_bits + row.x - counts[i][slot];
        return BitPair{either - counts[i][slot], either, row.y};
      };
      uint32_t passed = 0;
#pragma unroll 8
      for (unsigned i = 0; i < kOwnRows; ++i)
        passed |= (lists.admits(cutoff, pair_at(i)) ? 1U : 0U) << i;
      // The last tile may have positions without a row.
      passed &= (1U << min(args.rows.count - first, kOwnRows)) - 1;
      if (passed == 0) continue;
#pragma unroll 1
      for (uint32_t to = lists.reserve(query, __popc(passed)); passed != 0; passed &= passed - 1) {
        const unsigned i = __ffs(passed) - 1;
        lists.put(query, to++, pair_at(i), args.first_row + args.order[first + i]);
      }
    }
    __syncwarp();
  }
};

__device__ __forceinline__ unsigned warp_or(unsigned bits) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(kFullWarp, bits);
#else
  // The caller tolerates bits that no lane has set.
  return __any_sync(kFullWarp, bits != 0) ? UINT32_MAX : 0;
#endif
}

// A bit for each of the thread's queries that one of its rows may be wanted for.
__device__ __forceinline__ unsigned find_hits(const Counts& counts, const float* terms,
                                              const BitCutoff* cutoffs) {
  unsigned hits = 0;
#pragma unroll
  for (unsigned i = 0; i < kOwnQueries; ++i) {
    const BitCutoff cutoff = cutoffs[8 * i + lane() / 4];
    const auto left_side = [&](unsigned row) {
      return __float_as_int(fmaf(__uint_as_float(counts.of[i][row]), cutoff.gain, terms[row]));
    };
    int best = max(left_side(0), left_side(1));
#pragma unroll
    for (unsigned row = 2; row < kOwnRows; row += 2) {
      best = __vimax3_s32(best, left_side(row), left_side(row + 1));
    }
    hits |= (best >= __float_as_int(cutoff.least) ? 1U : 0U) << i;
  }
  return hits;
}

// Neighbouring warps have different queries and the same rows.
template <bool kOnTensorCores>
__global__ void __launch_bounds__(kWarps* kWarpSize, 2)
    compare_bit_tiles(TileArgs args, BitLists lists) {
  __shared__ Backlog backlogs[kWarps];
  Backlog& backlog = backlogs[threadIdx.x / kWarpSize];
  const uint32_t query_tiles = (lists.queries + kTile - 1) / kTile;
  const uint32_t warp = blockIdx.x * kWarps + threadIdx.x / kWarpSize;
  const uint32_t query_tile = warp % query_tiles;
  const uint32_t first_tile = args.first_tile + warp / query_tiles * args.tiles_per_warp;
  if (first_tile >= args.end_tile) return;
  const uint32_t end_tile = min(args.end_tile, first_tile + args.tiles_per_warp);

  const uint32_t tile_loads = args.steps * kStepLoads;
  const uint4* queries = args.queries.fragments + size_t{query_tile} * tile_loads;
  const uint4* rows = args.rows.fragments + size_t{first_tile} * tile_loads;
  [[maybe_unused]] Step next;
  if constexpr (kOnTensorCores) next.load(queries, rows);
  backlog.open(query_tile * kTile, args, lists);
  unsigned waiting = 0;
  for (uint32_t tile = first_tile; tile < end_tile; ++tile, rows += tile_loads) {
    const uint32_t first_position = tile * kTile + lane() % 4 * kOwnRows;
    alignas(16) float terms[kOwnRows];
#pragma unroll
    for (unsigned i = 0; i < kOwnRows; i += 4) {
      *reinterpret_cast<float4*>(terms + i) =
          __ldg(reinterpret_cast<const float4*>(args.rows.terms + first_position + i));
    }

    Counts counts;
    if constexpr (kOnTensorCores) {
      // While one step is multiplied, the next is on its way. After the last comes the next tile's.
      const auto advance = [&](uint32_t offset) {
        const Step step = next;
        next.load(queries + (offset < tile_loads ? offset : 0), rows + offset);
        return step;
      };
      counts.multiply<true>(advance(kStepLoads));
#pragma unroll 1
      for (uint32_t offset = 2 * kStepLoads; offset <= tile_loads; offset += kStepLoads) {
        counts.multiply<false>(advance(offset));
      }
    } else {
      counts.count(queries, rows, args.words);
    }

    for (unsigned hits = find_hits(counts, terms, backlog.cutoffs);;) {
      const unsigned of_any_lane = warp_or(hits);
      if (of_any_lane == 0) break;
#pragma unroll
      for (unsigned i = 0; i < kOwnQueries; ++i) {
        if ((of_any_lane >> i & 1) == 0 || waiting > Backlog::kSize - kWarpSize) continue;
        const bool has_hit = (hits >> i & 1) != 0;
        const unsigned lanes = __ballot_sync(kFullWarp, has_hit);
        if (has_hit) {
          const unsigned slot = waiting + __popc(lanes & ((1U << lane()) - 1));
#pragma unroll
          for (unsigned row = 0; row < kOwnRows; ++row)
            backlog.counts[row][slot] = counts.of[i][row];
          backlog.queries[slot] = query_tile * kTile + 8 * i + lane() / 4;
          backlog.first_positions[slot] = first_position;
        }
        hits &= ~(1U << i);
        waiting += __popc(lanes);
      }
      if (waiting <= Backlog::kSize - kWarpSize) break;
      backlog.settle(waiting, args, lists);
      waiting = 0;
    }
  }
  backlog.settle(waiting, args, lists);
}

class BitTiles : public Selector {
 public:
  BitTiles(Call& call, size_t width, bool on_tensor_cores)
      : call_(call), kernel_(on_tensor_cores ? compare_bit_tiles<true> : compare_bit_tiles<false>) {
    args_.words = words_for(width);
    args_.steps = std::max<size_t>(ceil_div(args_.words, kStepWords), 1);
  }

  size_t bytes_per_query() const override {
    return bytes_per_row() + args_.words * sizeof(BitWord);
  }
  size_t bytes_per_row() const override {
    return args_.steps * kStepWords * sizeof(BitWord) + sizeof(Member) + sizeof(float);
  }
  size_t tile_rows() const override { return kTile; }

  void load_queries(const Problem& problem, std::span<const RowNumber> queries) override {
    const DeviceRows uploaded(call_, problem.queries, queries);
    args_.queries = allocate(queries_, queries.size());
    launch(call_, lay_out<false>, grid_of(args_.queries), uploaded.rows(), args_);
  }

  void load_rows(const Rows& slice, size_t first_row) override {
    args_.rows = allocate(rows_, slice.count);
    args_.order = Shuffle(slice.count);
    args_.first_row = first_row;
    launch(call_, lay_out<true>, grid_of(args_.rows), slice, args_);
  }

  void compare(size_t first_tile, size_t end_tile, const CandidateLists& candidates) override {
    const BitLists lists = candidates.bit_lists();
    // Each multiprocessor should get enough warps that the last of them leave little of it idle.
    const size_t wanted_warps = 64 * device_of(call_).multiprocessors();
    const size_t query_tiles = ceil_div(lists.queries, kTile);
    const size_t tiles = end_tile - first_tile;
    args_.first_tile = first_tile;
    args_.end_tile = end_tile;
    args_.tiles_per_warp =
        std::clamp<size_t>(query_tiles * tiles / wanted_warps, 1, ceil_div(256, args_.steps));
    const size_t warps = query_tiles * ceil_div(tiles, args_.tiles_per_warp);
    launch(call_, kernel_, grid_for(warps * kWarpSize, kWarps * kWarpSize), args_, lists);
  }

 private:
  static Grid grid_of(const Side& side) {
    return {dim3(ceil_div(side.count, kTile)), dim3(kStepLoads)};
  }

  Side allocate(DeviceBuffer<std::byte>& memory, size_t count) const {
    const size_t positions = round_up(count, kTile);
    // The kernel loads one step beyond the last tile, and does not use it.
    const size_t loads = (positions / kTile * args_.steps + 1) * kStepLoads;
    memory.ensure(call_, loads * sizeof(uint4) + positions * (sizeof(Member) + sizeof(float)));
    auto* fragments = reinterpret_cast<uint4*>(memory.data());
    auto* members = reinterpret_cast<Member*>(fragments + loads);
    return {fragments, members, reinterpret_cast<float*>(members + positions),
            static_cast<uint32_t>(count)};
  }

  Call& call_;
  void (*kernel_)(TileArgs, BitLists);
  TileArgs args_;
  DeviceBuffer<std::byte> queries_;
  DeviceBuffer<std::byte> rows_;
};

}  // namespace

std::unique_ptr<Selector> make_bit_tiles(Call& call, size_t width, bool on_tensor_cores) {
  assert(!on_tensor_cores || device_of(call).capability() >= 80);
  return std::make_unique<BitTiles>(call, width, on_tensor_cores);
}

}  // namespace pgp::gpu::match
