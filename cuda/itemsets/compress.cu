// One kernel lists the baskets that hold each prefix, and a second picks their bits out of each
// row.
#include "cuda/itemsets/kernels.h"

#include <algorithm>

#include "cuda/common/warp.cuh"
#include "cuda/itemsets/vectors.cuh"

namespace pgp::gpu::itemsets {
namespace {

constexpr unsigned kThreads = 256;
static_assert(kBlockBits % kThreads == 0);

// Where the results of one prefix lie, from the start of its launch's.
struct Target {
  size_t first_tid;
  size_t first_word;
  uint32_t tids;
  uint32_t stride;  // in words
};

// The prefixes from `first_prefix` on, one for each column of the grid.
struct Targets {
  uint32_t first_prefix;
  const Target* targets;
  uint32_t* listed;  // how many baskets each has listed so far
  uint32_t* tids;
  Word* words;
};

// The order of the list is arbitrary. Neighbours stay together, which is what the cache needs.
__global__ void __launch_bounds__(kThreads)
    list_tids(Slice all, uint32_t first_vector, BatchView batch, Targets out) {
  const uint32_t prefix = out.first_prefix + blockIdx.x;
  const uint32_t vector = first_vector + blockIdx.y * kThreads + threadIdx.x;
  uint4 common = all_bits(vector < all.width);
  const uint4* column = all.vectors + min(vector, all.width - 1);
  for (uint32_t i = batch.prefix_starts[prefix]; i < batch.prefix_starts[prefix + 1]; ++i) {
    common = common & __ldg(column + batch.prefix_rows[i] * all.stride);
  }
  const Scanned<uint32_t> found = warp_scan<uint32_t>(__popc(common.x) + __popc(common.y) +
                                                      __popc(common.z) + __popc(common.w));
  uint32_t first = 0;
  if (lane() == 0 && found.all != 0) first = atomicAdd(&out.listed[prefix], found.all);
  uint32_t* tid =
      out.tids + out.targets[prefix].first_tid + __shfl_sync(kFullWarp, first, 0) + found.before;
  const uint32_t parts[] = {common.x, common.y, common.z, common.w};
#pragma unroll
  for (unsigned part = 0; part < 4; ++part) {
    for (uint32_t left = parts[part]; left != 0; left &= left - 1) {
      *tid++ = vector * kVectorBits + part * 32 + (__ffs(left) - 1);
    }
  }
}

// A lane has one basket, so a vote gives 32 bits of the new row. The kernel writes the padding too.
__global__ void __launch_bounds__(kThreads) pick_bits(Slice all, BatchView batch, Targets out) {
  const uint32_t prefix = out.first_prefix + blockIdx.x;
  const Target target = out.targets[prefix];
  const Extension* candidates = batch.candidates + batch.candidate_starts[prefix];
  const uint32_t rows = batch.candidate_starts[prefix + 1] - batch.candidate_starts[prefix];
  for (size_t bit = blockIdx.y * kThreads + threadIdx.x; bit < target.stride * kWordBits;
       bit += gridDim.y * kThreads) {
    const bool has_basket = bit < target.tids;
    const uint32_t basket = has_basket ? out.tids[target.first_tid + bit] : 0;
    const uint32_t* from = reinterpret_cast<const uint32_t*>(all.vectors) + basket / 32;
    uint32_t* to = reinterpret_cast<uint32_t*>(out.words + target.first_word) + bit / 32;
    // Several loads are under way before the first vote waits for one.
    constexpr uint32_t kAtOnce = 4;
    for (uint32_t first = 0; first < rows; first += kAtOnce) {
      uint32_t parts[kAtOnce];
#pragma unroll
      for (uint32_t i = 0; i < kAtOnce; ++i) {
        parts[i] = __ldg(from + candidates[min(first + i, rows - 1)].row * all.stride * 4);
      }
#pragma unroll
      for (uint32_t i = 0; i < kAtOnce; ++i) {
        const uint32_t votes =
            __ballot_sync(kFullWarp, has_basket && (parts[i] >> basket % 32 & 1));
        if (lane() == 0 && first + i < rows) to[size_t{first + i} * target.stride * 2] = votes;
      }
    }
  }
}

// Prefixes whose results are on the GPU at one time.
struct PrefixGroup {
  uint32_t first = 0;
  uint32_t end = 0;
  size_t tids = 0;
  size_t words = 0;

  size_t bytes() const { return tids * sizeof(uint32_t) + words * sizeof(Word); }
};

// Returns nothing if one prefix alone needs more than `available`.
std::optional<Buffer<PrefixGroup>> plan_groups(const Batch& batch, std::span<const uint32_t> counts,
                                               size_t available, Buffer<Target>& targets) {
  Buffer<PrefixGroup> groups(1, PrefixGroup{});
  for (uint32_t prefix = 0; prefix < batch.prefixes(); ++prefix) {
    const auto stride = static_cast<uint32_t>(Bitmaps::bytes_for(1, counts[prefix]) / sizeof(Word));
    const size_t rows = batch.candidate_starts[prefix + 1] - batch.candidate_starts[prefix];
    const PrefixGroup own{prefix, prefix + 1, counts[prefix], rows * stride};
    if (own.bytes() > available) return std::nullopt;
    if (groups.back().bytes() + own.bytes() > available) groups.push_back({prefix});
    PrefixGroup& group = groups.back();
    targets.push_back({group.tids, group.words, counts[prefix], stride});
    group = {group.first, own.end, group.tids + own.tids, group.words + own.words};
  }
  return groups;
}

}  // namespace

std::optional<Buffer<Word>> compress_rows(Call& call, const Slice& all, const Batch& batch,
                                          const BatchView& view, std::span<const uint32_t> counts) {
  // A group has at most half a billion bits to pick, which bounds the second kernel's time.
  Buffer<Target> targets;
  const auto groups =
      plan_groups(batch, counts, call.available_for(workspace::kGpuBitmapSlice), targets);
  if (!groups) return std::nullopt;
  const DeviceBuffer<Target> resident_targets(call, targets);
  DeviceBuffer<uint32_t> listed(call, batch.prefixes());
  listed.zero();

  size_t total = 0;
  for (const PrefixGroup& group : *groups) total += group.words;
  Buffer<Word> words;
  words.reserve(total);
  for (const PrefixGroup& group : *groups) {
    const DeviceBuffer<uint32_t> tids(call, group.tids);
    const DeviceBuffer<Word> picked(call, group.words);
    const Targets out{group.first, resident_targets.data(), listed.data(), tids.data(),
                      picked.data()};
    const unsigned prefixes = group.end - group.first;
    const size_t rows = batch.prefix_starts[group.end] - batch.prefix_starts[group.first];
    const size_t step = std::clamp<size_t>(
        launch_blocks(call, rows + 4 * prefixes) * kBlockVectors / kThreads, 1, 65535);
    const size_t chunks = ceil_div(all.width, kThreads);
    for (size_t chunk = 0; chunk < chunks; chunk += step) {
      if (chunk > 0) lease_of(call).compute().wait(call);
      launch(call, list_tids, {dim3(prefixes, std::min(step, chunks - chunk)), dim3(kThreads)}, all,
             static_cast<uint32_t>(chunk * kThreads), view, out);
    }
    // There are enough blocks for the prefix with most baskets, unless the others' idle blocks
    // would cost more.
    const size_t most = std::ranges::max(counts.subspan(group.first, prefixes));
    const size_t shares = std::min({most / (8 * kThreads), kMiB / prefixes, size_t{65534}}) + 1;
    launch(call, pick_bits, {dim3(prefixes, shares), dim3(kThreads)}, all, view, out);
    picked.download(call, {words.extend(group.words), group.words});
    call.add_slices(1);
  }
  return words;
}

}  // namespace pgp::gpu::itemsets
