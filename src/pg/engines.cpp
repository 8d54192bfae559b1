#include "pg/engines.h"

#include "cpu/episodes/engine.h"
#include "cpu/match/engine.h"
#include "cuda/episodes/engine.h"
#include "cuda/itemsets/engine.h"
#include "cuda/match/engine.h"
#include "cuda/runtime.h"
#include "pg/settings.h"

namespace pgp::pg {

Engines<match::Engine> match_engines(Call& call, [[maybe_unused]] bool may_use_gpu) {
  Engines<match::Engine>::Factory make_gpu;
  if constexpr (gpu::kBuilt) {
    if (may_use_gpu)
      make_gpu = [&] { return gpu::make_match_engine(call, match_kernel_setting()); };
  }
  return {call, [&] { return cpu::make_match_engine(call); }, make_gpu};
}

Engines<itemsets::Engine> itemset_engines(Call& call) {
  Engines<itemsets::Engine>::Factory make_gpu;
  if constexpr (gpu::kBuilt) {
    make_gpu = [&] { return gpu::make_itemset_engine(call, itemset_kernel_setting()); };
  }
  return {call, [&] { return cpu::make_itemset_engine(call); }, make_gpu};
}

Engines<episodes::Engine> episode_engines(Call& call) {
  Engines<episodes::Engine>::Factory make_gpu;
  if constexpr (gpu::kBuilt) {
    make_gpu = [&] { return gpu::make_episode_engine(call, episode_tuning_setting()); };
  }
  return {call, [&] { return cpu::make_episode_engine(call); }, make_gpu};
}

}  // namespace pgp::pg
