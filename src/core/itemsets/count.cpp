#include "core/itemsets/count.h"

#include <algorithm>

#include "core/exec/loops.h"
#include "core/exec/sort.h"
#include "core/itemsets/costs.h"
#include "core/itemsets/item_ranking.h"

namespace pgp::itemsets {
namespace {

// The sets of two or more known items, which need bitmaps.
struct LongSets {
  Buffer<size_t> order;  // so that sets with one prefix are neighbours
  Buffer<Code> items;
  Buffer<uint32_t> row_of;  // by value
};

// Batches the sets from `next` on, and moves `next` past them.
Batch next_batch(const Lists& sets, const LongSets& long_sets, size_t limit, size_t& next) {
  const auto prefix_at = [&](size_t position) {
    const std::span<const Code> set = sets[long_sets.order[position]];
    return set.first(set.size() - 1);
  };
  Batch batch;
  while (next < long_sets.order.size() && batch.weight() < limit) {
    const std::span<const Code> prefix = prefix_at(next);
    for (const Code value : prefix) batch.prefix_rows.push_back(long_sets.row_of[value]);
    const size_t end =
        std::min(long_sets.order.size(), next + std::min(limit, Batch::kMaxCandidatesOfPrefix));
    for (; next < end && std::ranges::equal(prefix_at(next), prefix); ++next) {
      batch.candidates.push_back({long_sets.row_of[sets[long_sets.order[next]].back()], 0});
    }
    batch.end_prefix();
  }
  return batch;
}

void count_long_sets(const Context& context, const Baskets& baskets, const Lists& sets,
                     const LongSets& long_sets, Buffer<uint32_t>& counts) {
  Call& call = context.call;
  const size_t rows = long_sets.items.size();
  const size_t slice_bytes =
      std::min(call.slice_bytes(256 * kMiB), call.room_for(workspace::kBitmapSlice));
  const size_t slice = std::max<size_t>(slice_bytes / Bitmaps::bytes_for(rows, 1), 1) * kBlockBits;
  const double total = long_sets.order.size();
  Processor& processor = context.processors.pick(costs::of_counting(
      context, {total / 2, total}, baskets.size(), Bitmaps::bytes_for(rows, baskets.size())));
  for (size_t begin = 0; begin < baskets.size(); begin += slice) {
    call.set_progress(static_cast<double>(begin) / baskets.size());
    const auto bitmaps = Bitmaps::build(call, baskets, long_sets.items, begin,
                                        std::min(begin + slice, baskets.size()));
    for (size_t next = 0; next < long_sets.order.size();) {
      const size_t* set = &long_sets.order[next];
      Batch batch = next_batch(sets, long_sets, context.batch_limit(processor), next);
      processor.count(*bitmaps, batch);
      for (const Extension candidate : batch.candidates) counts[*set++] += candidate.count;
    }
  }
}

}  // namespace

Buffer<uint32_t> count_sets(const Context& context, const Baskets& baskets, const Lists& sets,
                            std::span<const Code> items) {
  const auto ranking = ItemRanking::of(context, baskets);
  context.call.begin_phase("counting itemsets");
  Buffer<uint32_t> counts = filled_buffer<uint32_t>(context.call, sets.size(), 0);
  LongSets long_sets;
  long_sets.row_of = filled_buffer(context.call, items.size(), kNoCode);
  for (size_t index = 0; index < sets.size(); ++index) {
    context.call.check();
    const std::span<const Code> set = sets[index];
    if (std::ranges::any_of(set, [&](Code value) { return items[value] == kNoCode; })) continue;
    if (set.size() < 2) {
      counts[index] = set.empty() ? baskets.size() : ranking->counts[items[set[0]]];
      continue;
    }
    long_sets.order.push_back(index);
    for (const Code value : set) {
      if (long_sets.row_of[value] != kNoCode) continue;
      long_sets.row_of[value] = long_sets.items.size();
      long_sets.items.push_back(items[value]);
    }
  }
  if (long_sets.order.empty()) return counts;
  parallel_sort(context.call, std::span(long_sets.order), [&](size_t a, size_t b) {
    if (sets[a].size() != sets[b].size()) return sets[a].size() < sets[b].size();
    check_if_long(context.call, sets[a].size());
    return std::ranges::lexicographical_compare(sets[a], sets[b]);
  });
  count_long_sets(context, baskets, sets, long_sets, counts);
  return counts;
}

}  // namespace pgp::itemsets
