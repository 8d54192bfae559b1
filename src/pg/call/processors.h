// Each family's processors, with the GPU kernel that the settings name.
#pragma once

#include "core/episodes/processor.h"
#include "core/itemsets/processor.h"
#include "core/match/processor.h"
#include "cpu/itemsets/processor.h"
#include "pg/call/sql_call.h"

namespace pgp::pg {

// Returns work(context), under the rules of SqlCall::compute.
template <class Work>
auto compute_itemsets(SqlCall& call, const Work& work) {
  return call.compute([&] {
    Processors<itemsets::Processor> processors = call.device().itemset_processors();
    return work(itemsets::Context{call, processors, cpu::bit_kernels()});
  });
}

// Returns work(processors), likewise.
template <class Work>
auto compute_episodes(SqlCall& call, const Work& work) {
  return call.compute([&] {
    Processors<episodes::Processor> processors = call.device().episode_processors();
    return work(processors);
  });
}

}  // namespace pgp::pg
