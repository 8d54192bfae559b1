// mine_itemsets: the choice of a strategy, and of a device for each step.
//
// All strategies walk the one tree that visitor.h defines. Sparse data is searched depth-first over
// lists of items (projection.cpp). Other data gets a bitmap for each item, and is counted level by
// level (level.h) until the subtrees are many and small enough for a thread each (depth_first.cpp).
// Each choice compares the estimates of costs.h, and none changes the result.
#include "core/itemsets/mine.h"

#include <algorithm>
#include <bit>

#include "core/exec/result_limit.h"
#include "core/itemsets/item_ranking.h"
#include "core/itemsets/search.h"

namespace pgp::itemsets {
namespace {

// How many of a class of twins the search needs. A closed set has all of them or none. A set among
// the best k has at most max(k, min_size), or it would have k better subsets; and it passes over
// fewer than k, or an exchange would give k better sets.
size_t twins_needed(const Goal& goal) {
  if (goal.kind != Kind::kAll) return 1;
  if (!goal.top_k || *goal.top_k > UINT32_MAX) return SIZE_MAX;
  return *goal.top_k + std::max(*goal.top_k, goal.min_size);
}

// `baskets` all hold the `required` items, which are sorted.
PatternList find(const Context& context, const Baskets& baskets, const ItemRanking& ranking,
                 std::span<const Code> required, Goal goal) {
  const std::span<const Code> items(ranking.items.data(), ranking.reaching(goal.frequent));
  const Twins twins(context, baskets, ranking, items.size(), twins_needed(goal));
  if (goal.kind != Kind::kAll) goal.twins = &twins;
  Buffer<Extension> extensions;
  for (uint32_t row = 0; row < items.size(); ++row) {
    if (row % 65536 == 0) context.call.check();
    if (!twins.is_spare(items[row]) && !std::ranges::binary_search(required, items[row])) {
      extensions.push_back({row, ranking.counts[items[row]]});
    }
  }
  Visitors visitors(context.call, goal);
  Visitor& visitor = visitors[0];
  for (const Code item : required) visitor.choose(item);
  extensions.resize(visitor.visit(baskets.size(), extensions, 0, items.data()).ahead);

  if (!extensions.empty()) {
    const Buffer<Code> implied(visitor.implied());
    double occurrences = 0;
    for (const Extension extension : extensions) occurrences += extension.count;
    search(context, {baskets, required, implied, extensions, items, occurrences}, visitors);
  }
  return visitors.take_results();
}

// A threshold that starts low lets a search stray far before it rises. So top_k tries a threshold
// that is likely too high, and lowers it until k sets pass; the tries that fail find little and
// cost little.
PatternList find_best(const Context& context, const Baskets& baskets, const ItemRanking& ranking,
                      std::span<const Code> required, Goal goal) {
  const uint64_t k = *goal.top_k;
  const auto count_at = [&](size_t rank) {
    return rank < ranking.items.size() ? ranking.counts[ranking.items[rank]] : 0;
  };
  uint32_t floor = goal.frequent;
  if (goal.kind == Kind::kAll && goal.min_size == 1 && required.empty()) {
    floor = std::max(floor, count_at(k - 1));
  }
  // Fewer items than this cannot form k sets.
  const size_t items = std::max<size_t>(goal.min_size, required.size() + std::bit_width(k) - 1);
  for (uint32_t threshold = count_at(items - 1);;) {
    goal.frequent = std::max(threshold, floor);
    PatternList found = find(context, baskets, ranking, required, goal);
    if (found.size() >= k || goal.frequent == floor) return found;
    threshold /= !found.empty() && found.size() < k / 16 ? 4 : 2;
  }
}

}  // namespace

std::optional<PatternList> try_mine(const Context& context, const Baskets& baskets,
                                    const Query& query, const Limits& limits) {
  const uint64_t frequent = query.thresholds.least_count(baskets.size());
  Buffer<Code> required(query.containing);
  std::ranges::sort(required);
  // A basket that holds no result holds no superset of one either, so that basket has no say in
  // what is closed or maximal.
  const std::unique_ptr<Baskets> fewer =
      baskets.select(context.call, required, query.selection.min_size);
  const Baskets& searched = fewer ? *fewer : baskets;
  const auto ranking = ItemRanking::of(context, searched);
  if (frequent > searched.size() || query.selection.min_size > searched.longest()) {
    return PatternList();
  }

  Goal goal{.kind = query.kind,
            .frequent = static_cast<uint32_t>(frequent),
            .min_size = std::max<size_t>(query.selection.min_size, 1),
            .max_size = query.selection.max_size,
            .required = required.size(),
            .top_k = query.selection.top_k,
            .limits = limits};
  // Such a k cuts nothing from a result that is allowed.
  if (goal.top_k > limits.sets) goal.top_k.reset();
  try {
    return goal.top_k && goal.kind != Kind::kMaximal
               ? find_best(context, searched, *ranking, required, goal)
               : find(context, searched, *ranking, required, goal);
  } catch (const TooManyResults&) {
    return std::nullopt;
  }
}

PatternList mine_unsorted(const Context& context, const Baskets& baskets, const Query& query) {
  Call& call = context.call;
  std::optional<PatternList> found =
      try_mine(context, baskets, query, {call.settings().max_results});
  if (!found) {
    check_result_limit(call, UINT64_MAX,
                       query.kind == Kind::kAll
                           ? "Raise the threshold, use max_size, top_k or kind => 'closed'"
                           : "Raise the threshold, use max_size or top_k");
  }
  return std::move(found).value_or(PatternList());
}

PatternList mine(const Context& context, const Baskets& baskets, const Query& query) {
  PatternList results = mine_unsorted(context, baskets, query);
  context.call.begin_phase("sorting");
  results.sort(context.call);
  results.keep_first(query.selection.top_k.value_or(SIZE_MAX));
  return results;
}

}  // namespace pgp::itemsets
