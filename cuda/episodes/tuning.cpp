#include "cuda/episodes/tuning.h"

namespace pgp::gpu::episode {

EpisodeTuning tune(const EpisodeTuning& wanted, const episodes::LogView&,
                   const episodes::Candidates&) {
  EpisodeTuning tuning = wanted;
  if (tuning.kernel == EpisodeKernel::kAuto) tuning.kernel = EpisodeKernel::kIndexed;
  if (tuning.block_size == 0) tuning.block_size = 128;
  tuning.block_size = round_up(tuning.block_size, 32);
  return tuning;
}

}  // namespace pgp::gpu::episode
