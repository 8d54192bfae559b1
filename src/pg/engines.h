// Each family's engines, with the GPU kernel that the settings name.
#pragma once

#include "core/episodes/engine.h"
#include "core/itemsets/engine.h"
#include "core/match/engine.h"
#include "cpu/itemsets/engine.h"
#include "pg/sql_call.h"

namespace pgp::pg {

Engines<match::Engine> match_engines(Call& call, bool may_use_gpu = true);
Engines<itemsets::Engine> itemset_engines(Call& call);
Engines<episodes::Engine> episode_engines(Call& call);

// Returns work(context), under the rules of SqlCall::compute.
template <class Work>
auto compute_itemsets(SqlCall& call, const Work& work) {
  return call.compute([&] {
    Engines<itemsets::Engine> engines = itemset_engines(call);
    return work(itemsets::Context{call, engines, cpu::bit_kernels()});
  });
}

// Returns work(engines), likewise.
template <class Work>
auto compute_episodes(SqlCall& call, const Work& work) {
  return call.compute([&] {
    Engines<episodes::Engine> engines = episode_engines(call);
    return work(engines);
  });
}

}  // namespace pgp::pg
