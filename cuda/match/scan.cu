// The scan: a few queries against the stored rows as they are, at the speed of the memory.
#include <array>
#include <bit>

#include "core/match/scan_query.h"
#include "cuda/common/launch.cuh"
#include "cuda/match/scalar_math.cuh"
#include "cuda/match/selector.h"

namespace pgp::gpu::match {
namespace {

#include "core/match/scan_bounds-inl.h"

constexpr unsigned kThreads = 256;
constexpr size_t kPacketBytes = 16;

// A row is shared by a team of neighbouring threads, so that a warp's loads are coalesced. The
// team's size is known only at run time, which CUB's reductions do not allow.
template <class T>
struct Pair {
  static constexpr unsigned kPacketSize = kPacketBytes / sizeof(T);
  struct alignas(kPacketBytes) Packet {
    T values[kPacketSize];
  };

  ScanQuery<T> query;
  const T* row;
  unsigned team;

  PGP_KERNEL_INLINE T first() const { return row[0]; }
  PGP_KERNEL_INLINE uint32_t width() const { return query.width; }

  template <size_t kCount, class Step>
  PGP_KERNEL_INLINE std::array<T, kCount> sums(T added, const Step& step) const {
    std::array<T, kCount> totals{};
    sweep([&](T p, T log_p, T x) { step(p, log_p, x + added, totals.data()); });
    for (unsigned distance = team / 2; distance > 0; distance /= 2) {
      for (T& total : totals) total += __shfl_xor_sync(team_mask(), total, distance);
    }
    return totals;
  }

  template <class Term>
  PGP_KERNEL_INLINE T largest(T added, const Term& term) const {
    T most = 0;
    sweep([&](T p, T, T x) { most = larger(most, term(p, x + added)); });
    for (unsigned distance = team / 2; distance > 0; distance /= 2) {
      most = larger(most, __shfl_xor_sync(team_mask(), most, distance));
    }
    return most;
  }

  PGP_KERNEL_INLINE unsigned team_mask() const {
    return kFullWarp >> (kWarpSize - team) << (threadIdx.x % kWarpSize & ~(team - 1));
  }

  template <class Visit>
  PGP_KERNEL_INLINE void sweep(const Visit& visit) const {
    const unsigned member = threadIdx.x & (team - 1);
    if (width() % kPacketSize == 0) {
      sweep_in<Packet>(member, width() / kPacketSize, [&](Packet p, Packet log_p, Packet x) {
        for (unsigned i = 0; i < kPacketSize; ++i) visit(p.values[i], log_p.values[i], x.values[i]);
      });
    } else {
      sweep_in<T>(member, width(), visit);
    }
  }

  // Several loads are under way before the first is used.
  template <class Unit, class Visit>
  PGP_KERNEL_INLINE void sweep_in(unsigned member, unsigned count, const Visit& visit) const {
    constexpr unsigned kAhead = 4;
    const auto* values = reinterpret_cast<const Unit*>(query.values());
    const auto* logarithms = reinterpret_cast<const Unit*>(query.logarithms());
#pragma unroll 1
    for (unsigned begin = member; begin < count; begin += kAhead * team) {
      Unit loaded[kAhead];
#pragma unroll
      for (unsigned i = 0; i < kAhead; ++i) {
        loaded[i] = reinterpret_cast<const Unit*>(row)[min(begin + i * team, count - 1)];
      }
#pragma unroll
      for (unsigned i = 0; i < kAhead; ++i) {
        const unsigned position = begin + i * team;
        if (position < count) visit(values[position], logarithms[position], loaded[i]);
      }
    }
  }
};

struct ScanArgs {
  Rows slice;
  Shuffle tiles{1};
  const void* queries = nullptr;
  uint32_t first_row = 0;
  uint32_t first_tile = 0;
  unsigned team = 1;
};

// A block takes one tile for one query. The queries of a tile run together and share it in the
// cache.
template <class T, Metric kMetric>
__global__ void __launch_bounds__(kThreads) scan_tiles(ScanArgs args, ScoreLists lists) {
  const uint32_t query = blockIdx.x % lists.queries;
  const size_t tile = args.tiles[args.first_tile + blockIdx.x / lists.queries];
  const size_t row = (tile * kThreads + threadIdx.x) >> (__ffs(args.team) - 1);
  if (row >= args.slice.count) return;
  const float cutoff = lists.cutoffs[query];
  const uint32_t width = args.slice.width;
  const ScanQuery<T> run{
      static_cast<const T*>(args.queries) + query * ScanQuery<T>::size_for(width), width};
  const Pair<T> pair{run, args.slice.numbers<T>(row), args.team};
  const Bounds<T> bounds = ScanBounds<T>::template of<kMetric>(pair, run.constants());
  if ((threadIdx.x & (args.team - 1)) != 0 || !(bounds.lower <= cutoff)) return;
  lists.put(query, lists.reserve(query, 1),
            {__double2float_rd(bounds.lower), __double2float_ru(bounds.upper),
             static_cast<RowNumber>(args.first_row + row)});
}

template <class T>
class ScanSelector : public Selector {
 public:
  ScanSelector(Call& call, const Problem& problem) : call_(call), width_(problem.table.width) {
    const size_t unit = width_ % Pair<T>::kPacketSize == 0 ? Pair<T>::kPacketSize : 1;
    args_.team = std::min<size_t>(std::bit_ceil(ceil_div(width_, 4 * unit)), kWarpSize);
    kernel_ = with_scanned_metric(problem.space.metric(), [](auto metric_constant) {
      constexpr Metric kMetric = decltype(metric_constant)::value;
      return &scan_tiles<T, kMetric>;
    });
  }

  size_t bytes_per_query() const override { return ScanQuery<T>::size_for(width_) * sizeof(T); }

  void load_queries(const Problem& problem, std::span<const RowNumber> queries) override {
    const Buffer<T> runs = make_scan_queries<T>(problem, queries);
    queries_.ensure(call_, runs.size());
    queries_.upload(call_, runs);
    args_.queries = queries_.data();
  }

  void load_rows(const Rows& slice, size_t first_row) override {
    args_.slice = slice;
    args_.first_row = first_row;
    args_.tiles = Shuffle(ceil_div(slice.count, tile_rows()));
  }

  size_t tile_rows() const override { return kThreads / args_.team; }

  void compare(size_t first_tile, size_t end_tile, const CandidateLists& candidates) override {
    const ScoreLists lists = candidates.score_lists();
    args_.first_tile = first_tile;
    launch(call_, kernel_, {dim3((end_tile - first_tile) * lists.queries), dim3(kThreads)}, args_,
           lists);
  }

 private:
  Call& call_;
  size_t width_;
  void (*kernel_)(ScanArgs, ScoreLists);
  ScanArgs args_;
  DeviceBuffer<T> queries_;
};

// The scan of bits: a few queries against the stored rows, at the speed of the memory.

constexpr unsigned kWordsInFlight = 4;

struct BitScanArgs {
  Rows slice;
  Rows queries;
  Shuffle tiles{1};
  uint32_t first_row = 0;
  uint32_t first_tile = 0;
  // A wide row is shared by so many neighbouring threads, so that a warp's loads are coalesced.
  unsigned team = 1;
};

// A block takes one tile for one query, as in scan_tiles.
__global__ void __launch_bounds__(kThreads) scan_bit_tiles(BitScanArgs args, BitLists lists) {
  const uint32_t query = blockIdx.x % lists.queries;
  const size_t tile = args.tiles[args.first_tile + blockIdx.x / lists.queries];
  const size_t row = (tile * kThreads + threadIdx.x) >> (__ffs(args.team) - 1);
  const bool exists = row < args.slice.count;
  const unsigned member = threadIdx.x & (args.team - 1);
  const uint32_t words = exists ? words_for(args.slice.width) : 0;
  const BitWord* p = args.queries.words(query);
  const BitWord* x = args.slice.words(row);
  BitPair pair{0, 0, exists ? args.slice.codes[row] : 0};
#pragma unroll kWordsInFlight
  for (uint32_t i = member; i < words; i += args.team) {
    pair.differing += __popcll(p[i] ^ x[i]);
    pair.either += __popcll(p[i] | x[i]);
  }
  for (unsigned distance = args.team / 2; distance > 0; distance /= 2) {
    pair.differing += __shfl_xor_sync(kFullWarp, pair.differing, distance);
    pair.either += __shfl_xor_sync(kFullWarp, pair.either, distance);
  }
  if (!exists || member != 0 || !lists.admits(lists.cutoffs[query], pair)) return;
  lists.put(query, lists.reserve(query, 1), pair, args.first_row + row);
}

class BitScan : public Selector {
 public:
  BitScan(Call& call, size_t width) : call_(call), width_(width) {
    args_.team =
        std::clamp<size_t>(std::bit_floor(words_for(width) / kWordsInFlight), 1, kWarpSize);
  }

  size_t bytes_per_query() const override { return words_for(width_) * sizeof(BitWord); }
  size_t tile_rows() const override { return kThreads / args_.team; }

  void load_queries(const Problem& problem, std::span<const RowNumber> queries) override {
    args_.queries = queries_.emplace(call_, problem.queries, queries).rows();
  }

  void load_rows(const Rows& slice, size_t first_row) override {
    args_.tiles = Shuffle(ceil_div(slice.count, tile_rows()));
    args_.slice = slice;
    args_.first_row = first_row;
  }

  void compare(size_t first_tile, size_t end_tile, const CandidateLists& candidates) override {
    const BitLists lists = candidates.bit_lists();
    const size_t blocks = (end_tile - first_tile) * lists.queries;
    args_.first_tile = first_tile;
    launch(call_, scan_bit_tiles, {dim3(blocks), dim3(kThreads)}, args_, lists);
  }

 private:
  Call& call_;
  size_t width_;
  BitScanArgs args_;
  std::optional<DeviceRows> queries_;
};

}  // namespace

std::unique_ptr<Selector> make_scan_selector(Call& call, const Problem& problem) {
  if (problem.table.is_packed) return std::make_unique<BitScan>(call, problem.table.width);
  if (problem.table.is_double) return std::make_unique<ScanSelector<double>>(call, problem);
  return std::make_unique<ScanSelector<float>>(call, problem);
}

}  // namespace pgp::gpu::match
