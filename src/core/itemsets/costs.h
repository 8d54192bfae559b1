// Estimates of the seconds that a step takes, by which strategies and devices are chosen. The
// CPU's were checked against each strategy on an AMD EPYC. The GPU's are fractions of its
// peak rates, and have not been fitted to timings of the kernels.
#pragma once

#include <algorithm>

#include "core/itemsets/itemset_processor.h"

namespace pgp::itemsets::costs {

// These times are for one thread.
inline constexpr double kScanItem = 1e-9;       // looking at one item of a basket
inline constexpr double kCompressWord = 1e-9;   // BitKernels::compress
inline constexpr double kBitmapWord = 3e-9;     // writing one word of a row, in Bitmaps::build
inline constexpr double kCheckSet = 8e-9;       // looking up a given set's items in one basket
inline constexpr double kCandidate = 3e-9;      // counting and judging one, beyond its blocks
inline constexpr double kBatchedPrefix = 6e-8;  // making a node of a level, and visiting it
// Reading a block from memory, against reading it from the cache.
inline constexpr double kMemoryBlock = 5e-9;

struct GpuTimes {
  explicit GpuTimes(const GpuProfile& gpu)
      : round_trip(25 * gpu.launch_seconds),
        popcount_bit(1 / (2.1 * gpu.scalar_rate)),
        tensor_bit(gpu.has_bit_tensors ? 1 / (1.3 * gpu.tensor_rate) : popcount_bit),
        load_bit(1 / (3.6 * gpu.scalar_rate)),
        direct_pair(120 / gpu.memory_bandwidth) {}

  double round_trip;    // sending a batch, launching and fetching the counts
  double popcount_bit;  // counting one basket for one candidate
  double tensor_bit;    // the same on the tensor cores
  double load_bit;      // reading one basket of a row from the cache
  double direct_pair;   // adding to one cell of a table of pairs
};

// The size of a batch, or of all batches of a level.
struct Counting {
  double prefixes = 0;
  double candidates = 0;
};

inline double blocks_of(double baskets) { return baskets / kBlockBits + 1; }

inline Cost of_counting(const Context& context, const Counting& work, size_t baskets,
                        size_t bytes_to_upload) {
  const GpuProfile& profile = context.call.gpu_profile();
  const GpuTimes gpu(profile);
  const double threads = context.call.threads();
  const double host =
      work.prefixes * kBatchedPrefix * (0.1 + 1 / threads) + work.candidates * kCandidate / threads;
  // A prefix takes about two rows beyond those that it shares with its neighbour.
  const double rows = work.candidates + 2 * work.prefixes;
  const double bit = std::min(work.candidates * gpu.popcount_bit + 2 * work.prefixes * gpu.load_bit,
                              work.candidates * gpu.tensor_bit + 8 * work.prefixes * gpu.load_bit);
  return {.cpu = host + rows * blocks_of(baskets) * context.kernels.block_seconds / threads,
          .gpu = host + gpu.round_trip + bit * baskets + profile.upload_seconds(16 * rows),
          .upload = profile.upload_seconds(bytes_to_upload)};
}

inline Cost of_counting(const Context& context, const Counting& work, const Bitmaps& bitmaps) {
  return of_counting(context, work, bitmaps.baskets(),
                     bitmaps.is_on_gpu() ? 0 : bitmaps.host_bytes());
}

// What a depth-first search needs of some nodes: the rows of their extensions, over their baskets.
struct Compressing {
  double rows = 0;  // that are read, those of the prefixes included
  double bytes = 0;
};

// The time with all threads, and on the GPU for bitmaps that are there.
inline Cost of_compressing(const Context& context, const Compressing& work, size_t baskets) {
  const GpuProfile& profile = context.call.gpu_profile();
  return {.cpu = work.rows * baskets / kWordBits * kCompressWord / context.call.threads(),
          .gpu = GpuTimes(profile).round_trip + work.rows * baskets / 8 / profile.memory_bandwidth +
                 profile.upload_seconds(work.bytes)};
}

// The share of such a setup that one level bears, since it serves several.
inline constexpr double kSetupShare = 0.25;

// The time to count all pairs among `items` items on one thread, over bitmaps and over lists.
inline double of_bitmap_pairs(const BitKernels& kernels, double items, double baskets) {
  return items * items / 2 * (blocks_of(baskets) * kernels.block_seconds + kCandidate);
}
inline double of_list_pairs(double occurrences, double baskets) {
  // Each basket is scanned twice for each of its items, after a jump to it.
  return occurrences * (2 * occurrences / baskets + 16) * kScanItem;
}

}  // namespace pgp::itemsets::costs
