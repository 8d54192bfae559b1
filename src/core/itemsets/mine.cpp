// mine_itemsets: the choice of a strategy, and of a device for each step.
//
// All strategies walk the one tree that search_tree.h defines. Sparse data is searched depth-first
// over lists of items. Other data gets a bitmap for each item, and is counted level by level
// (level.cpp) until the subtrees are many and small enough for a thread each (depth_first.cpp).
// Each choice compares the estimates of costs.h, and none changes the result.
#include <algorithm>
#include <bit>

#include "core/itemsets/itemsets.h"
#include "core/itemsets/search_tree.h"

namespace pgp::itemsets {
namespace {

using Strategy = Overrides::Strategy;

std::shared_ptr<Bitmaps> kept_bitmaps(const Root& root) {
  auto bitmaps = root.baskets.derived().find<Bitmaps>();
  return bitmaps && bitmaps->rows() >= root.items.size() ? bitmaps : nullptr;
}

// What going on below the pairs costs with bitmaps, if items are independent. The search by
// projection has that in its price, since it gathers each item's baskets anyway.
Cost expect_below_pairs(const Context& context, const Root& root, const Goal& goal) {
  const size_t baskets = root.baskets.size();
  const std::span<const Extension> items = root.extensions;
  costs::Counting counting;
  costs::Compressing compressing;
  // The items come by rising count, so those that are frequent with one begin ever earlier.
  for (size_t i = 0, first = items.size(); i < items.size(); ++i) {
    const double least = static_cast<double>(goal.frequent) * baskets / items[i].count;
    while (first > 0 && items[first - 1].count >= least) --first;
    const double ahead = items.size() - std::max(first, i + 1);
    const double rows = goal.looks_behind() ? items.size() - first : ahead;
    if (ahead < 2) continue;
    counting.prefixes += ahead;
    counting.candidates += ahead * (rows - 1) / (goal.looks_behind() ? 1 : 2);
    compressing.rows += rows;
    compressing.bytes += Bitmaps::bytes_for(rows, items[i].count);
  }
  if (counting.prefixes == 0 || (!goal.looks_behind() && root.chosen.size() + 2 >= goal.max_size)) {
    return {};
  }
  const Cost level_wise = costs::of_counting(context, counting, baskets, 0);
  const Cost depth_first = costs::of_compressing(context, compressing, baskets);
  return {std::min(level_wise.cpu, depth_first.cpu), std::min(level_wise.gpu, depth_first.gpu)};
}

// The processor for the pairs, or null if the data is better searched by projection.
Processor* choose_for_pairs(const Context& context, const Root& root, const Goal& goal,
                            const Bitmaps* kept) {
  const double items = root.extensions.size();
  const size_t baskets = root.baskets.size();
  const size_t bytes = Bitmaps::bytes_for(root.items.size(), baskets);
  const double values = root.baskets.lists().values.size();
  const double list_bytes = (values + root.occurrences) * sizeof(Code) + baskets * sizeof(size_t);
  const double available = context.call.available_for(workspace::kSearchStructure);
  if (context.overrides.strategy == Strategy::kProjection ||
      root.extensions.size() > Batch::kMaxCandidatesOfPrefix ||
      (kept == nullptr && bytes > std::max(available / 2, list_bytes))) {
    return nullptr;
  }

  const double threads = context.call.threads();
  const double building = kept != nullptr ? 0 : (values + bytes / 4.0) * costs::kScanItem / threads;
  const double pairs = items * (items - 1) / 2;
  Cost cost = costs::of_counting(context, {items, pairs}, baskets,
                                 kept != nullptr && kept->is_on_gpu() ? 0 : bytes);
  const Cost below = expect_below_pairs(context, root, goal);
  cost.cpu += building + below.cpu;
  cost.gpu += building + below.gpu;
  const double by_projection =
      (costs::of_list_pairs(root.occurrences, baskets) + 4 * values * costs::kScanItem) / threads;
  const bool projection_wins = context.overrides.strategy == Strategy::kAuto &&
                               by_projection < cost.cpu && list_bytes < available / 2;
  if (projection_wins) cost.cpu = by_projection;
  Processor& processor = context.processors.pick(cost);
  return projection_wins && processor.location() == Location::kHost ? nullptr : &processor;
}

// How to go on below a level.
struct Way {
  Processor& processor;
  bool is_depth_first;
};

Way choose_for_children(const Context& context, const Level& level) {
  const Level::Outlook outlook = level.outlook();
  if (outlook.parents == 0) return {context.processors.cpu(), true};
  const Bitmaps& bitmaps = level.bitmaps();
  Cost cost = costs::of_counting(context, outlook.children, bitmaps);
  if (context.overrides.strategy != Strategy::kAuto) {
    return {context.processors.pick(cost), context.overrides.strategy == Strategy::kDepthFirst};
  }
  // A subtree stays on one thread, and grows faster than its number of children.
  const double threads = context.call.threads();
  const double share = std::clamp(4 * outlook.largest_share, 1 / threads, 1.0);
  const bool balanced = share <= 2 / threads || level.depth() > 3;
  const double on_cpu = outlook.depth_first_seconds * share;
  const double after_gpu =
      outlook.compressed_seconds * share +
      costs::of_compressing(context, outlook.compressing, bitmaps.baskets()).gpu *
          costs::kSetupShare;
  const bool wins_on_cpu = balanced && on_cpu < cost.cpu;
  const bool wins_on_gpu =
      balanced && after_gpu < cost.gpu &&
      (bitmaps.is_on_gpu() ||
       bitmaps.host_bytes() <= context.call.available_for(workspace::kResidentCopy));
  if (wins_on_cpu) cost.cpu = on_cpu;
  if (wins_on_gpu) cost.gpu = after_gpu;
  Processor& processor = context.processors.pick(cost);
  return {processor, processor.location() == Location::kHost ? wins_on_cpu : wins_on_gpu};
}

std::optional<Buffer<Pair>> count_pairs_directly(Processor& processor, const Root& root,
                                                 const Goal& goal) {
  Buffer<Code> items;
  for (const Extension extension : root.extensions) items.push_back(root.items[extension.row]);
  const double occurrences = root.occurrences * root.occurrences / root.baskets.size() / 2;
  return processor.count_pairs(root.baskets, {items, goal.frequent, occurrences});
}

// Each level comes in batches, and all that lies below one batch is searched before the next is
// made. That bounds memory however wide the tree is.
void search_level_wise(const Context& context, const Root& root, Visitors& visitors,
                       std::shared_ptr<Bitmaps> bitmaps, Processor& for_pairs) {
  struct Step {
    std::unique_ptr<Level> level;
    Processor* processor;  // for its children
  };
  Vector<Step> path;
  path.push_back(
      {std::make_unique<Level>(context, root, visitors, std::move(bitmaps)), &for_pairs});
  context.call.begin_phase("counting level 2");
  std::optional<Buffer<Pair>> pairs = count_pairs_directly(for_pairs, root, visitors.goal());

  while (!path.empty()) {
    Level& parent = *path.back().level;
    Processor& processor = *path.back().processor;
    context.call.begin_phase(concat("counting level ", parent.depth() + 2));
    std::unique_ptr<Level> level;
    if (pairs) {
      level = parent.children_from(*std::exchange(pairs, std::nullopt));
    } else {
      level = parent.next_children(context.batch_limit(processor));
      level->count(processor);
    }
    if (!parent.has_more_children()) path.pop_back();
    level->visit(processor);
    if (const Way next = choose_for_children(context, *level); next.is_depth_first) {
      context.call.begin_phase("searching depth-first");
      level->finish_depth_first(next.processor);
    } else {
      path.push_back({std::move(level), &next.processor});
    }
  }
}

void search(const Context& context, const Root& root, Visitors& visitors) {
  std::shared_ptr<Bitmaps> bitmaps = kept_bitmaps(root);
  Processor* processor = choose_for_pairs(context, root, visitors.goal(), bitmaps.get());
  if (processor == nullptr) {
    bitmaps.reset();
    return search_by_projection(context, root, visitors);
  }
  if (!bitmaps) {
    context.call.begin_phase("building bitmaps");
    bitmaps = Bitmaps::shared(context.call, root.baskets, root.items);
  }
  search_level_wise(context, root, visitors, std::move(bitmaps), *processor);
}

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
                                    const Query& query, const ResultLimits& limits) {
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
