// The GPU processor for episodes. Plain C++; guard the factory with `if constexpr (gpu::kBuilt)`.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "core/exec/call.h"

// The settings need only the names below, and nearly every file includes them.
namespace pgp::episodes {
class Processor;
}

namespace pgp::gpu {

enum class EpisodeKernel { kAuto, kThread, kThreadBuffered, kBlock, kBlockBuffered, kIndexed };

inline constexpr std::array<std::string_view, 6> kEpisodeKernelNames{
    "auto", "thread", "thread_buffered", "block", "block_buffered", "indexed"};

constexpr std::string_view name_of(EpisodeKernel kernel) {
  return kEpisodeKernelNames[static_cast<size_t>(kernel)];
}

struct EpisodeTuning {
  EpisodeKernel kernel = EpisodeKernel::kAuto;
  unsigned block_size = 0;  // up to 512, and rounded up to whole warps; 0 chooses
};

std::unique_ptr<episodes::Processor> make_episode_processor(Call& call,
                                                            const EpisodeTuning& tuning);

}  // namespace pgp::gpu
