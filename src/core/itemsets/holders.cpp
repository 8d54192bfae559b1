#include "core/itemsets/holders.h"

#include <algorithm>

#include "core/exec/loops.h"

namespace pgp::itemsets {

// Each part of the baskets has its own place in every item's list.
void list_holders(Call& call, const Lists& baskets, size_t items, Lists& holders) {
  size_t parts = std::clamp<size_t>(baskets.values.size() / (4 * items + 4096), 1, call.threads());
  const Buffer<size_t> runs =
      cut_into_runs(baskets, ceil_div(baskets.values.size() + baskets.size(), parts));
  parts = runs.size() - 1;
  Buffer<size_t> places = filled_buffer<size_t>(call, parts * items, 0);
  const auto for_each_item = [&](const auto& action) {
    call.parallel_for(parts, [&](size_t part, unsigned) {
      size_t* own = &places[part * items];
      for (size_t basket = runs[part]; basket < runs[part + 1]; ++basket) {
        if (basket % 64 == 0) call.check();
        for_each_piece(call, baskets[basket], [&](std::span<const uint32_t> piece) {
          for (const uint32_t item : piece) action(basket, own[item]);
        });
      }
    });
  };
  for_each_item([](size_t, size_t& tally) { ++tally; });
  holders.starts.resize(1);
  size_t total = 0;
  for (size_t item = 0; item < items; ++item) {
    if (item % 65536 == 65535) call.check();
    for (size_t part = 0; part < parts; ++part) {
      total += std::exchange(places[part * items + item], total);
    }
    holders.starts.push_back(total);
  }
  holders.values.clear();
  for_each_item([out = holders.values.extend(total)](size_t basket, size_t& place) {
    out[place++] = basket;
  });
}

}  // namespace pgp::itemsets
