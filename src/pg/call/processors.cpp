#include "pg/call/processors.h"

#include "cpu/episodes/processor.h"
#include "cpu/match/processor.h"
#include "cuda/episodes/processor.h"
#include "cuda/itemsets/processor.h"
#include "cuda/match/processor.h"
#include "cuda/runtime/runtime.h"
#include "pg/base/settings.h"

namespace pgp::pg {

Processors<match::Processor> match_processors(Call& call, [[maybe_unused]] bool may_use_gpu) {
  Processors<match::Processor>::Factory make_gpu;
  if constexpr (gpu::kBuilt) {
    if (may_use_gpu)
      make_gpu = [&] { return gpu::make_match_processor(call, match_kernel_setting()); };
  }
  return {call, [&] { return cpu::make_match_processor(call); }, make_gpu};
}

Processors<itemsets::Processor> itemset_processors(Call& call) {
  Processors<itemsets::Processor>::Factory make_gpu;
  if constexpr (gpu::kBuilt) {
    make_gpu = [&] { return gpu::make_itemset_processor(call, itemset_kernel_setting()); };
  }
  return {call, [&] { return cpu::make_itemset_processor(call); }, make_gpu};
}

Processors<episodes::Processor> episode_processors(Call& call) {
  Processors<episodes::Processor>::Factory make_gpu;
  if constexpr (gpu::kBuilt) {
    make_gpu = [&] { return gpu::make_episode_processor(call, episode_tuning_setting()); };
  }
  return {call, [&] { return cpu::make_episode_processor(call); }, make_gpu};
}

}  // namespace pgp::pg
