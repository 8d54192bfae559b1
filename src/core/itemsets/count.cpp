#include <algorithm>
#include <atomic>

#include "core/itemsets/costs.h"
#include "core/itemsets/items.h"
#include "core/itemsets/itemsets.h"

namespace pgp::itemsets {
namespace {

// Counting a given set in just the baskets that hold its rarest item. Over bitmaps the set would
// take a bit of every basket, however few of them hold any of its items.

// Sets of two or more items that are yet to be counted. A value stands for the item items[value].
struct PendingSets {
  const Lists& sets;
  std::span<const Code> items;
  Buffer<size_t> indexes;  // in `sets`
};

// The indexes of sets, by their rarest item.
struct FiledSets {
  Buffer<size_t> starts;  // by item, and then the number of sets
  Buffer<size_t> indexes;
};

// One thread's part of the pass over the baskets.
class alignas(64) BasketChecker {
 public:
  BasketChecker(Call& call, const PendingSets& given, const FiledSets& filed)
      : call_(call), given_(given), filed_(filed) {}

  void add_to(std::span<uint32_t> counts, std::span<const Code> basket) {
    if (in_basket_.empty()) in_basket_.assign(ceil_div(filed_.starts.size(), kWordBits), 0);
    for_each_item(basket, [&](Code item) { in_basket_[item / kWordBits] |= bit_of(item); });
    for_each_item(basket, [&](Code item) {
      for (size_t i = filed_.starts[item]; i < filed_.starts[item + 1]; ++i) {
        const size_t index = filed_.indexes[i];
        if (!holds(given_.sets[index])) continue;
        std::atomic_ref(counts[index]).fetch_add(1, std::memory_order_relaxed);
      }
    });
    for_each_item(basket, [&](Code item) { in_basket_[item / kWordBits] = 0; });
  }

 private:
  static Word bit_of(Code item) { return Word{1} << item % kWordBits; }

  template <class Action>
  void for_each_item(std::span<const Code> basket, const Action& action) {
    for_each_chunk(call_, basket, [&](std::span<const Code> chunk) {
      for (const Code item : chunk) action(item);
    });
  }

  bool holds(std::span<const Code> set) {
    return std::ranges::all_of(set, [&](Code value) {
      if (++lookups_ % 65536 == 0) call_.check();
      const Code item = given_.items[value];
      return (in_basket_[item / kWordBits] & bit_of(item)) != 0;
    });
  }

  Call& call_;
  const PendingSets& given_;
  const FiledSets& filed_;
  Buffer<Word> in_basket_;  // a bit for each item of the current basket
  unsigned lookups_ = 0;
};

Buffer<Code> rarest_items(Call& call, const ItemRanking& ranking, const PendingSets& pending) {
  Buffer<Code> rarest;
  for (const size_t index : pending.indexes) {
    call.check();
    const auto count_of = [&](Code value) { return ranking.counts[pending.items[value]]; };
    rarest.push_back(pending.items[std::ranges::min(pending.sets[index], {}, count_of)]);
  }
  return rarest;
}

// Adds to `counts` for the sets that are quicker to count from their rarest item, and takes them
// out of `pending`. Over bitmaps a set would cost one thread `set_seconds`, besides the building of
// its rows.
void count_rare_sets(const Context& context, const Baskets& baskets, const ItemRanking& ranking,
                     double set_seconds, PendingSets& pending, std::span<uint32_t> counts) {
  Call& call = context.call;
  const Buffer<Code> rarest = rarest_items(call, ranking, pending);
  FiledSets filed{filled_buffer<size_t>(call, baskets.item_count() + 1, 0), {}};
  for_each_chunk(call, std::span(rarest), [&](std::span<const Code> chunk) {
    for (const Code item : chunk) ++filed.starts[item];
  });

  // The sets of one item share its row, so they go the same way.
  const bool forced = context.overrides.strategy == Overrides::Strategy::kProjection;
  const double row_seconds = costs::kBitmapWord * baskets.size() / kWordBits;
  Buffer<bool> is_rare(baskets.item_count());
  double saved = 0;
  size_t total = 0;
  for (size_t item = 0; item < baskets.item_count(); ++item) {
    if (item % 65536 == 0) call.check();
    const size_t sets = filed.starts[item];
    const double gain =
        row_seconds + sets * (set_seconds - ranking.counts[item] * costs::kCheckSet);
    is_rare[item] = sets > 0 && (forced || gain > 0);
    saved += is_rare[item] ? gain : 0;
    filed.starts[item] = total += is_rare[item] ? sets : 0;
  }
  filed.starts.back() = total;
  if (!forced && saved <= 3 * costs::kScanItem * baskets.lists().values.size()) return;

  filed.indexes.resize(total);
  size_t left = 0;
  for (size_t i = 0; i < rarest.size(); ++i) {
    if (i % 65536 == 0) call.check();
    const size_t index = pending.indexes[i];
    if (is_rare[rarest[i]]) {
      filed.indexes[--filed.starts[rarest[i]]] = index;
    } else {
      pending.indexes[left++] = index;
    }
  }
  pending.indexes.resize(left);

  const Buffer<size_t> runs = cut_into_runs(baskets.lists(), size_t{1} << 14);
  Vector<std::unique_ptr<BasketChecker>> checkers(call.threads());
  call.parallel_for(runs.size() - 1, [&](size_t run, unsigned thread) {
    auto& checker = checkers[thread];
    if (!checker) checker = std::make_unique<BasketChecker>(call, pending, filed);
    for (size_t basket = runs[run]; basket < runs[run + 1]; ++basket) {
      checker->add_to(counts, baskets.lists()[basket]);
    }
    if (thread == 0) call.set_progress(static_cast<double>(runs[run]) / baskets.size());
  });
  call.add_slices(1);
}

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
      std::min(call.slice_bytes(256 * kMiB), call.available_for(workspace::kBitmapSlice));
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
  if (processor.location() == Location::kGpu) return 0;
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
