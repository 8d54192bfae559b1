#include "cuda/itemsets/kernels.h"

#include <algorithm>

#include "cuda/common/launch.cuh"

namespace pgp::gpu::itemsets {
namespace {

constexpr unsigned kThreads = 256;
// Items below this are tallied in shared memory, where a popular one is no bottleneck.
constexpr uint32_t kSharedItems = 8192;

// The rows from `first` to `end` of the table of pairs.
struct Band {
  uint32_t* counts;
  uint32_t items;
  uint32_t first;
  uint32_t end;

  PGP_HOST_DEVICE size_t cells() const { return size_t{end - first} * items; }
};

__global__ void tally_items(const Code* items, size_t count, uint32_t* counts) {
  __shared__ uint32_t tallies[kSharedItems];
  for (uint32_t i = threadIdx.x; i < kSharedItems; i += blockDim.x) tallies[i] = 0;
  __syncthreads();
  for (size_t i = global_thread(); i < count; i += size_t{gridDim.x} * blockDim.x) {
    const Code item = items[i];
    if (item < kSharedItems) {
      atomicAdd(&tallies[item], 1);
    } else {
      atomicAdd(&counts[item], 1);
    }
  }
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < kSharedItems; i += blockDim.x) {
    if (tallies[i] != 0) atomicAdd(&counts[i], tallies[i]);
  }
}

__global__ void map_items(Code* items, size_t count, const uint32_t* positions) {
  if (const size_t i = global_thread(); i < count) items[i] = positions[items[i]];
}

// A warp adds each basket's pairs to the table.
__global__ void tally_pairs(const size_t* starts, size_t baskets, const uint32_t* positions,
                            Band band) {
  const size_t basket = global_thread() / kWarpSize;
  if (basket >= baskets) return;
  const uint32_t* own = positions + (starts[basket] - starts[0]);
  const uint32_t size = starts[basket + 1] - starts[basket];
  for (uint32_t i = threadIdx.x % kWarpSize; i < size; i += kWarpSize) {
    const uint32_t second = own[i];
    if (second == kNoCode) continue;
    for (uint32_t j = 0; j < size; ++j) {
      const uint32_t first = own[j];
      if (first < band.first || first >= min(second, band.end)) continue;
      atomicAdd(&band.counts[size_t{first - band.first} * band.items + second], 1);
    }
  }
}

// Lists the frequent pairs, or without `pairs` only counts them.
__global__ void collect_pairs(Band band, uint32_t least_count, uint32_t* found, Pair* pairs) {
  const size_t cell = global_thread();
  if (cell >= band.cells() || band.counts[cell] < least_count) return;
  const uint32_t position = atomicAdd(found, 1);
  if (pairs == nullptr) return;
  pairs[position] = {static_cast<uint32_t>(band.first + cell / band.items),
                     static_cast<uint32_t>(cell % band.items), band.counts[cell]};
}

size_t slice_bytes(const Call& call, size_t preferred) {
  const size_t bytes = std::min(call.slice_bytes(preferred), preferred);
  return std::max<size_t>(std::min(bytes, call.available_for(workspace::kGpuBasketSlice)),
                          16 * kKiB);
}

void append_frequent(Call& call, const Band& band, uint32_t least_count, Buffer<Pair>& pairs) {
  DeviceBuffer<uint32_t> counter(call, 1);
  const auto collect = [&](Pair* out) {
    counter.zero();
    launch(call, collect_pairs, grid_for(band.cells()), band, least_count, counter.data(), out);
  };
  collect(nullptr);
  uint32_t found = 0;
  counter.download(call, {&found, 1});
  if (found == 0) return;
  const DeviceBuffer<Pair> frequent(call, found);
  collect(frequent.data());
  frequent.download(call, {pairs.extend(found), found});
}

}  // namespace

Buffer<uint32_t> count_items_directly(Call& call, const Baskets& baskets) {
  const std::span<const Code> items = baskets.lists().values;
  DeviceBuffer<uint32_t> tallies(call, baskets.item_count());
  tallies.zero();
  const size_t step = std::min(slice_bytes(call, 32 * kMiB) / sizeof(Code), items.size() + 1);
  SliceRing ring(call, step * sizeof(Code));
  for (size_t begin = 0; begin < items.size(); begin += step) {
    const std::span<const Code> slice = items.subspan(begin, std::min(step, items.size() - begin));
    ring.next();
    const Code* resident = ring.add(slice);
    const unsigned blocks = std::min<size_t>(ceil_div(slice.size(), kSharedItems),
                                             4 * device_of(call).multiprocessors());
    launch(call, tally_items, {dim3(blocks), dim3(kThreads)}, resident, slice.size(),
           tallies.data());
    call.add_slices(1);
  }
  Buffer<uint32_t> counts(baskets.item_count());
  tallies.download(call, counts);
  return counts;
}

Buffer<Pair> count_pairs_directly(Call& call, const Baskets& baskets, const PairQuery& query) {
  assert(baskets.longest() <= kLongestBasket);
  const uint32_t items = query.items.size();
  Buffer<uint32_t> position_of(baskets.item_count(), kNoCode);
  for (uint32_t position = 0; position < items; ++position) {
    position_of[query.items[position]] = position;
  }
  const DeviceBuffer<uint32_t> positions(call, position_of);

  const Lists& lists = baskets.lists();
  // The work of a slice grows with the length of its baskets.
  const size_t preferred = std::min(32 * kMiB, 4 * kGiB / baskets.longest());
  const size_t grain = slice_bytes(call, preferred) / sizeof(size_t);
  const Buffer<size_t> runs = cut_into_runs(lists, grain);
  SliceRing ring(call, (grain + baskets.longest() + 2) * sizeof(size_t) + SliceRing::kAlignment);

  // Every cell of a band may turn out to be a frequent pair.
  const size_t cells = call.available_for(workspace::kGpuPairs) / sizeof(Pair);
  const uint32_t band_rows = std::clamp<size_t>(cells / items, 1, items);
  DeviceBuffer<uint32_t> table(call, size_t{band_rows} * items);
  Buffer<Pair> pairs;
  for (uint32_t first = 0; first < items; first += band_rows) {
    const Band band{table.data(), items, first, std::min(first + band_rows, items)};
    table.zero();
    for (size_t run = 0; run + 1 < runs.size(); ++run) {
      const size_t count = runs[run + 1] - runs[run];
      const std::span<const size_t> starts(&lists.starts[runs[run]], count + 1);
      const std::span values(lists.values.data() + starts.front(), starts.back() - starts.front());
      ring.next();
      const size_t* resident_starts = ring.add(starts);
      Code* resident = ring.add(values);
      launch(call, map_items, grid_for(values.size()), resident, values.size(), positions.data());
      launch(call, tally_pairs, grid_for(count * kWarpSize), resident_starts, count, resident,
             band);
      call.add_slices(1);
    }
    append_frequent(call, band, query.least_count, pairs);
  }
  return pairs;
}

}  // namespace pgp::gpu::itemsets
