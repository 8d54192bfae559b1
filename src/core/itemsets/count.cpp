#include "core/itemsets/count.h"

#include <algorithm>

#include "core/exec/loops.h"
#include "core/exec/sort.h"
#include "core/itemsets/costs.h"
#include "core/itemsets/rare_sets.h"

namespace pgp::itemsets {
namespace {

// The items of some sets, each with a row of the bitmaps.
struct Rows {
  Rows(Call& call, const PendingSets& pending)
      : row_of(filled_buffer(call, pending.items.size(), kNoCode)) {
    for (const size_t index : pending.indexes) {
      call.check();
      for (const Code value : pending.sets[index]) {
        if (row_of[value] != kNoCode) continue;
        row_of[value] = items.size();
        items.push_back(pending.items[value]);
      }
    }
  }

  Buffer<Code> items;
  Buffer<uint32_t> row_of;  // by value
};

Processor& processor_for(const Context& context, const Baskets& baskets, size_t sets, size_t rows) {
  const auto total = static_cast<double>(sets);
  return context.processors.pick(costs::of_counting(context, {total / 2, total}, baskets.size(),
                                                    Bitmaps::bytes_for(rows, baskets.size())));
}

// Batches the sets from `next` on, and moves `next` past them.
Batch next_batch(const PendingSets& pending, const Rows& rows, size_t limit, size_t& next) {
  const auto set_at = [&](size_t position) { return pending.sets[pending.indexes[position]]; };
  const auto prefix_at = [&](size_t position) {
    return set_at(position).first(set_at(position).size() - 1);
  };
  Batch batch;
  while (next < pending.indexes.size() && batch.weight() < limit) {
    const std::span<const Code> prefix = prefix_at(next);
    for (const Code value : prefix) batch.prefix_rows.push_back(rows.row_of[value]);
    const size_t end =
        std::min(pending.indexes.size(), next + std::min(limit, Batch::kMaxCandidatesOfPrefix));
    for (; next < end && std::ranges::equal(prefix_at(next), prefix); ++next) {
      batch.candidates.push_back({rows.row_of[set_at(next).back()], 0});
    }
    batch.end_prefix();
  }
  return batch;
}

void count_over_bitmaps(const Context& context, const Baskets& baskets, PendingSets& pending,
                        std::span<uint32_t> counts) {
  Call& call = context.call;
  const Rows rows(call, pending);
  // Sorting makes neighbours of the sets that have the same prefix.
  parallel_sort(call, std::span(pending.indexes),
                [&sets = pending.sets, &call](size_t a, size_t b) {
                  if (sets[a].size() != sets[b].size()) return sets[a].size() < sets[b].size();
                  check_if_long(call, sets[a].size());
                  return std::ranges::lexicographical_compare(sets[a], sets[b]);
                });
  const size_t slice_bytes =
      std::min(call.slice_bytes(256 * kMiB), call.room_for(workspace::kBitmapSlice));
  const size_t slice =
      std::max<size_t>(slice_bytes / Bitmaps::bytes_for(rows.items.size(), 1), 1) * kBlockBits;
  Processor& processor = processor_for(context, baskets, pending.indexes.size(), rows.items.size());
  for (size_t begin = 0; begin < baskets.size(); begin += slice) {
    call.set_progress(static_cast<double>(begin) / baskets.size());
    const auto bitmaps =
        Bitmaps::build(call, baskets, rows.items, begin, std::min(begin + slice, baskets.size()));
    for (size_t next = 0; next < pending.indexes.size();) {
      const size_t* set = &pending.indexes[next];
      Batch batch = next_batch(pending, rows, context.batch_limit(processor), next);
      processor.count(*bitmaps, batch);
      for (const Extension candidate : batch.candidates) counts[*set++] += candidate.count;
    }
  }
}

// Beside the building of its rows, a set costs the GPU next to nothing.
double seconds_of_set(const Context& context, const Baskets& baskets, const PendingSets& pending) {
  const Processor& processor =
      processor_for(context, baskets, pending.indexes.size(), pending.items.size());
  if (processor.place() == Place::kGpu) return 0;
  return 2 * costs::blocks_of(baskets.size()) * context.kernels.block_seconds;
}

}  // namespace

Buffer<uint32_t> count_sets(const Context& context, const Baskets& baskets, const Lists& sets,
                            std::span<const Code> items) {
  const auto ranking = ItemRanking::of(context, baskets);
  context.call.begin_phase("counting itemsets");
  Buffer<uint32_t> counts = filled_buffer<uint32_t>(context.call, sets.size(), 0);
  PendingSets pending{sets, items, {}};
  for (size_t index = 0; index < sets.size(); ++index) {
    context.call.check();
    const std::span<const Code> set = sets[index];
    if (std::ranges::any_of(set, [&](Code value) { return items[value] == kNoCode; })) continue;
    if (set.size() < 2) {
      counts[index] = set.empty() ? baskets.size() : ranking->counts[items[set[0]]];
    } else {
      pending.indexes.push_back(index);
    }
  }
  if (pending.indexes.empty()) return counts;
  count_rare_sets(context, baskets, *ranking, seconds_of_set(context, baskets, pending), pending,
                  counts);
  if (!pending.indexes.empty()) count_over_bitmaps(context, baskets, pending, counts);
  return counts;
}

}  // namespace pgp::itemsets
