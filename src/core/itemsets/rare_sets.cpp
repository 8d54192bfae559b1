#include "core/itemsets/rare_sets.h"

#include <algorithm>
#include <atomic>

#include "core/exec/loops.h"
#include "core/itemsets/costs.h"

namespace pgp::itemsets {
namespace {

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
    if (held_.empty()) held_.assign(ceil_div(filed_.starts.size(), kWordBits), 0);
    for_each_item(basket, [&](Code item) { held_[item / kWordBits] |= bit_of(item); });
    for_each_item(basket, [&](Code item) {
      for (size_t i = filed_.starts[item]; i < filed_.starts[item + 1]; ++i) {
        const size_t index = filed_.indexes[i];
        if (!holds(given_.sets[index])) continue;
        std::atomic_ref(counts[index]).fetch_add(1, std::memory_order_relaxed);
      }
    });
    for_each_item(basket, [&](Code item) { held_[item / kWordBits] = 0; });
  }

 private:
  static Word bit_of(Code item) { return Word{1} << item % kWordBits; }

  template <class Action>
  void for_each_item(std::span<const Code> basket, const Action& action) {
    for_each_piece(call_, basket, [&](std::span<const Code> piece) {
      for (const Code item : piece) action(item);
    });
  }

  bool holds(std::span<const Code> set) {
    return std::ranges::all_of(set, [&](Code value) {
      if (++lookups_ % 65536 == 0) call_.check();
      const Code item = given_.items[value];
      return (held_[item / kWordBits] & bit_of(item)) != 0;
    });
  }

  Call& call_;
  const PendingSets& given_;
  const FiledSets& filed_;
  Buffer<Word> held_;  // a bit for each item of the current basket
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

}  // namespace

void count_rare_sets(const Context& context, const Baskets& baskets, const ItemRanking& ranking,
                     double set_seconds, PendingSets& pending, std::span<uint32_t> counts) {
  Call& call = context.call;
  const Buffer<Code> rarest = rarest_items(call, ranking, pending);
  FiledSets filed{filled_buffer<size_t>(call, baskets.item_count() + 1, 0), {}};
  for_each_piece(call, std::span(rarest), [&](std::span<const Code> piece) {
    for (const Code item : piece) ++filed.starts[item];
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

}  // namespace pgp::itemsets
