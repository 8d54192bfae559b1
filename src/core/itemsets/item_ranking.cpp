#include "core/itemsets/item_ranking.h"

#include <algorithm>
#include <bit>

#include "core/exec/loops.h"
#include "core/exec/sort.h"
#include "core/itemsets/costs.h"

namespace pgp::itemsets {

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

}  // namespace pgp::itemsets
