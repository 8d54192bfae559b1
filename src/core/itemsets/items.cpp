#include "core/itemsets/items.h"

#include <algorithm>
#include <bit>

#include "core/exec/loops.h"
#include "core/exec/sort.h"
#include "core/itemsets/costs.h"

namespace pgp::itemsets {
namespace {

// With fewer spare items, or with no basket as long, a search would gain little.
constexpr size_t kWorthSparing = 256;

// Classes of items, which each basket splits into the items that it holds and the others.
class Partition {
 public:
  // At first a class is the items of one count.
  Partition(Call& call, const ItemRanking& ranking, std::span<const Code> items)
      : call_(call), class_of_(filled_buffer(call, ranking.counts.size(), kNoCode)) {
    for (size_t i = 0; i < items.size(); ++i) {
      if (i % 65536 == 0) call.check();
      if (i == 0 || ranking.counts[items[i]] != ranking.counts[items[i - 1]])
        classes_.push_back({});
      class_of_[items[i]] = classes_.size() - 1;
      ++classes_.back().size;
    }
  }

  size_t classes() const { return classes_.size() - unused_.size(); }
  uint32_t class_of(Code item) const { return class_of_[item]; }

  void split_by(uint32_t basket, std::span<const Code> items) {
    for_each_chunk(call_, items, [&](std::span<const Code> chunk) {
      for (const Code item : chunk) {
        if (class_of_[item] != kNoCode) class_of_[item] = move_from(class_of_[item], basket);
      }
    });
  }

 private:
  struct Class {
    uint32_t size = 0;
    uint32_t split_by = kNoCode;  // the last basket to hold one of its items
    uint32_t successor = 0;       // the class to which that basket's items go
  };

  uint32_t move_from(uint32_t old, uint32_t basket) {
    if (classes_[old].split_by != basket) {
      if (unused_.empty()) {
        unused_.push_back(classes_.size());
        classes_.push_back({});
      }
      classes_[old].split_by = basket;
      classes_[old].successor = unused_.back();
      unused_.pop_back();
    }
    const uint32_t successor = classes_[old].successor;
    ++classes_[successor].size;
    if (--classes_[old].size == 0) unused_.push_back(old);
    return successor;
  }

  Call& call_;
  Buffer<uint32_t> class_of_;
  Buffer<Class> classes_;
  Buffer<uint32_t> unused_;
};

}  // namespace

std::shared_ptr<const ItemRanking> ItemRanking::of(const Context& context, const Baskets& baskets) {
  const size_t values = baskets.lists().values.size();
  const auto make = [&] {
    context.call.begin_phase("counting items");
    const GpuProfile& gpu = context.call.gpu_profile();
    const Cost cost{
        .cpu = values * costs::kScanItem / context.call.threads(),
        .gpu = costs::GpuTimes(gpu).round_trip + gpu.upload_seconds(values * sizeof(Code))};
    auto ranking = std::make_shared<ItemRanking>();
    ranking->counts = context.processors.pick(cost).count_items(baskets);
    ranking->items = iota_buffer<Code>(context.call, baskets.item_count());
    radix_sort(context.call, ranking->items, std::bit_width(baskets.size()),
               [&](Code item) { return baskets.size() - ranking->counts[item]; });
    return ranking;
  };
  constexpr size_t kWorthKeeping = 16384;
  return values < kWorthKeeping
             ? make()
             : baskets.derived().find_or_make<ItemRanking>(context.call, {}, make);
}

size_t ItemRanking::reaching(uint64_t count) const {
  const auto reaches = [&](Code item) { return counts[item] >= count; };
  return std::partition_point(items.begin(), items.end(), reaches) - items.begin();
}

Twins::Twins(const Context& context, const Baskets& baskets, const ItemRanking& ranking,
             size_t frequent, size_t kept) {
  Call& call = context.call;
  const size_t least = context.overrides.always_spare_twins ? 1 : kWorthSparing;
  // What all baskets hold is implied at the root, once.
  const size_t in_all = std::min(ranking.reaching(baskets.size()), frequent);
  const std::span<const Code> items(ranking.items.data() + in_all, frequent - in_all);
  if (baskets.longest() < std::max(least, kept) || items.size() < least) return;

  Partition partition(call, ranking, items);
  const auto is_worthwhile = [&] { return items.size() - partition.classes() >= least; };
  for (size_t basket = 0; basket < baskets.size() && is_worthwhile(); ++basket) {
    call.check();
    partition.split_by(basket, baskets.lists()[basket]);
  }
  if (!is_worthwhile()) return;

  Buffer<Code> sorted(items);
  parallel_sort(call, std::span(sorted), [&](Code a, Code b) {
    return std::pair(partition.class_of(a), a) < std::pair(partition.class_of(b), b);
  });
  list_of_ = filled_buffer(call, baskets.item_count(), kNoCode);
  for (size_t first = 0, i = 0; i < sorted.size(); ++i) {
    if (i % 65536 == 0) call.check();
    if (partition.class_of(sorted[i]) != partition.class_of(sorted[first])) first = i;
    if (i - first < kept) continue;
    if (i - first == kept) {
      list_of_[sorted[first]] = spares_.size();
      spares_.end_list();
    }
    list_of_[sorted[i]] = kSpare;
    spares_.values.push_back(sorted[i]);
    ++spares_.starts.back();
  }
}

}  // namespace pgp::itemsets
