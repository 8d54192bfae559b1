// Which kernel and block size suit a level. The block sizes were measured on an H200;
// `scripts/bench letter_kernels episode_choice` compares both tables with every other choice.
#include "cuda/episodes/tuning.h"

#include <algorithm>

namespace pgp::gpu::episodes {
namespace {

struct BlockSize {
  EpisodeKernel kernel;
  uint32_t most_candidates;
  unsigned threads;
};

// The first row that fits is taken. Few candidates need large blocks to fill the GPU. For `indexed`
// the size matters only to unordered episodes.
constexpr BlockSize kBlockSizes[] = {
    {EpisodeKernel::kThread, UINT32_MAX, 128}, {EpisodeKernel::kThreadBuffered, UINT32_MAX, 128},
    {EpisodeKernel::kBlock, 2048, 512},        {EpisodeKernel::kBlock, UINT32_MAX, 64},
    {EpisodeKernel::kBlockBuffered, 256, 512}, {EpisodeKernel::kBlockBuffered, UINT32_MAX, 128},
    {EpisodeKernel::kIndexed, 256, 512},       {EpisodeKernel::kIndexed, UINT32_MAX, 256},
};

// Sweeps take several launches for each event of a prefix, and a scan takes one in all. A scan is
// chosen up to this many candidates times rows, by the size of the episodes.
constexpr double kMostScannedByLevel[] = {0, 1e6, 2e7};

EpisodeKernel best_kernel(const LogView& view, const Candidates& candidates) {
  const double rows = view.timeline().rows();
  const size_t level = std::min(candidates.longest(), std::size(kMostScannedByLevel));
  const bool scans = rows <= 20'000 && rows * static_cast<double>(candidates.size()) <=
                                           kMostScannedByLevel[level - 1];
  return scans ? EpisodeKernel::kBlock : EpisodeKernel::kIndexed;
}

}  // namespace

EpisodeTuning tune(const EpisodeTuning& wanted, const LogView& view, const Candidates& candidates) {
  EpisodeTuning tuning = wanted;
  if (tuning.kernel == EpisodeKernel::kAuto) tuning.kernel = best_kernel(view, candidates);
  if (tuning.block_size == 0) {
    tuning.block_size =
        std::ranges::find_if(kBlockSizes, [&](const BlockSize& row) {
          return row.kernel == tuning.kernel && candidates.size() <= row.most_candidates;
        })->threads;
  }
  tuning.block_size = round_up(tuning.block_size, 32);
  return tuning;
}

}  // namespace pgp::gpu::episodes
