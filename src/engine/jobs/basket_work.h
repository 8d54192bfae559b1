// What the jobs on baskets share.
#pragma once

#include "core/itemsets/itemset_processor.h"
#include "cpu/families.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

// Returns work(context), as Task::compute does.
template <class Work>
auto compute_on_baskets(Task& task, const Work& work) {
  return task.compute([&] {
    Processors<itemsets::Processor> processors = task.device().itemset_processors();
    return work(itemsets::Context{task.call(), processors, cpu::bit_kernels()});
  });
}

inline bool ascends(std::span<const Code> codes) {
  return std::ranges::adjacent_find(codes, std::greater_equal()) == codes.end();
}

// The sets are sorted, and each value stands for items[value], an item of `baskets` or kNoCode.
inline void require_sets(Call& call, const itemsets::Lists& sets, std::span<const Code> items,
                         const itemsets::Baskets& baskets) {
  require(!sets.starts.empty() && sets.starts[0] == 0 && std::ranges::is_sorted(sets.starts) &&
          sets.starts.back() == sets.values.size() && are_below(sets.values, items.size()) &&
          std::ranges::all_of(
              items, [&](Code item) { return item == kNoCode || item < baskets.item_count(); }));
  for (size_t i = 0; i < sets.size(); ++i) {
    call.check();
    require(ascends(sets[i]));
  }
}

}  // namespace pgp::engine
