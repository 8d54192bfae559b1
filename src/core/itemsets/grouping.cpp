#include "core/itemsets/grouping.h"

#include <algorithm>

#include "core/exec/loops.h"

namespace pgp::itemsets {
namespace {

constexpr size_t kRunsBetweenChecks = size_t{1} << 16;

// Calls action(run, position of its first item) on threads, each of which has baskets of its own.
template <class Action>
void for_each_run(Call& call, std::span<const Run> runs, size_t baskets, const Action& action) {
  // Every part reads all runs, so more parts would gain little.
  const size_t parts = std::min<size_t>({call.threads(), 8, runs.size() / kRunsBetweenChecks + 1});
  call.parallel_ranges(baskets, ceil_div(baskets, parts), [&](size_t begin, size_t end, unsigned) {
    struct Placed {
      Run run;
      size_t first_item;
    };
    // Picking the runs out first takes no branch, and lets their cache misses overlap.
    constexpr size_t kLot = 1024;
    Buffer<Placed> own(kLot);
    size_t position = 0;
    for (size_t first = 0; first < runs.size(); first += kLot) {
      call.check();
      Placed* out = own.data();
      for (const Run run : runs.subspan(first, std::min(kLot, runs.size() - first))) {
        *out = {run, std::exchange(position, position + run.items)};
        out += run.basket - begin < end - begin ? 1 : 0;
      }
      for (const Placed& placed : std::span(own.data(), out)) action(placed.run, placed.first_item);
    }
  });
}

}  // namespace

Lists list_runs(Call& call, std::span<const Run> runs, Buffer<Code> items) {
  Lists lists;
  size_t* const ends = lists.starts.extend(runs.size());
  for (size_t i = 0, end = 0; i < runs.size(); ++i) {
    if (i % kRunsBetweenChecks == 0) call.check();
    ends[i] = end += runs[i].items;
  }
  lists.values = std::move(items);
  return lists;
}

Lists group_runs(Call& call, std::span<const Run> runs, Buffer<Code> items, size_t baskets) {
  Lists lists;
  size_t* const ends = lists.starts.extend(baskets);
  if (baskets == 0) return lists;
  call.parallel_ranges(baskets, kMiB, [&](size_t begin, size_t end, unsigned) {
    std::fill(ends + begin, ends + end, 0);
  });
  for_each_run(call, runs, baskets, [&](Run run, size_t) { ends[run.basket] += run.items; });
  for (size_t i = 0, start = 0; i < baskets; ++i) {
    if (i % kRunsBetweenChecks == 0) call.check();
    start += std::exchange(ends[i], start);
  }
  lists.values.resize(items.size());
  for_each_run(call, runs, baskets, [&](Run run, size_t first_item) {
    size_t& end = ends[run.basket];
    for_each_piece(call, std::span(items.data() + first_item, run.items),
                   [&](std::span<Code> piece) {
                     for (const Code item : piece) lists.values[end++] = item;
                   });
  });
  return lists;
}

}  // namespace pgp::itemsets
