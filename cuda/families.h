// The GPU's processors, one for each family of functions. This header is plain C++.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "core/exec/call.h"

namespace pgp::gpu {

// A family's GPU code has a namespace of its own, which extends the family's namespace in core.
namespace match {
using namespace pgp::match;
}
namespace index {
using namespace pgp::index;
}
namespace itemsets {
using namespace pgp::itemsets;
}
namespace episodes {
using namespace pgp::episodes;
}
namespace clusters {
using namespace pgp::clusters;
}
namespace series {
using namespace pgp::series;
}

enum class ItemsetKernel { kAuto, kTransactionWise, kCandidateWise, kTensor };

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

// `kernel` is used wherever it can do the problem.
std::unique_ptr<match::Processor> make_match_processor(Call& call, match::Kernel kernel);
std::unique_ptr<index::Processor> make_index_processor(Call& call);
// A GPU that lacks the 1-bit tensor instruction takes kTensor as kAuto.
std::unique_ptr<itemsets::Processor> make_itemset_processor(Call& call, ItemsetKernel kernel);
std::unique_ptr<episodes::Processor> make_episode_processor(Call& call,
                                                            const EpisodeTuning& tuning);
std::unique_ptr<clusters::Processor> make_cluster_processor(Call& call);
std::unique_ptr<series::Processor> make_series_processor(Call& call);

}  // namespace pgp::gpu
