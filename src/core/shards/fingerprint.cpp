#include "core/shards/fingerprint.h"

#include <atomic>

namespace pgp::shards {
namespace {

// Group g has the elements from starts[g] up to starts[g + 1]. hash(element, its group's start) is
// summed over each group, and the groups' mixed sums are summed in turn.
template <class Index, class Hash>
uint64_t hash_groups(Call& call, const Buffer<Index>& starts, const Hash& hash) {
  constexpr size_t kElementsPerCheck = size_t{1} << 18;
  std::atomic<uint64_t> total = 0;
  call.parallel_ranges(starts.size() - 1, 4096, [&](size_t begin, size_t end, unsigned) {
    uint64_t groups = 0;
    for (size_t group = begin; group < end; ++group) {
      uint64_t sum = 0;
      for (size_t i = starts[group]; i < starts[group + 1]; ++i) {
        if (i % kElementsPerCheck == 0) call.check();
        sum += hash(i, starts[group]);
      }
      groups += mix(sum);
    }
    total += groups;
  });
  return total;
}

}  // namespace

uint64_t fingerprint(Call& call, const itemsets::Lists& baskets) {
  return hash_groups(call, baskets.starts,
                     [&](size_t item, size_t) { return mix(baskets.values[item]); });
}

uint64_t fingerprint(Call& call, const episodes::Timeline& log) {
  return hash_groups(call, log.sequence_begin, [&](size_t row, size_t first_row) {
    const uint64_t moment = log.moment_begin[row] - first_row;
    return mix(mix(log.times[row]) ^ (moment << 32 | log.events[row]));
  });
}

}  // namespace pgp::shards
