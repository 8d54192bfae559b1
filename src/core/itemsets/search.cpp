#include "core/itemsets/search.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/itemsets/costs.h"
#include "core/itemsets/level.h"
#include "core/itemsets/projection.h"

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
  const double room = context.call.room_for(workspace::kSearchStructure);
  if (context.overrides.strategy == Strategy::kProjection ||
      root.extensions.size() > Batch::kMaxCandidatesOfPrefix ||
      (kept == nullptr && bytes > std::max(room / 2, list_bytes))) {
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
                               by_projection < cost.cpu && list_bytes < room / 2;
  if (projection_wins) cost.cpu = by_projection;
  Processor& processor = context.processors.pick(cost);
  return projection_wins && processor.place() == Place::kHost ? nullptr : &processor;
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
       bitmaps.bytes(Place::kHost) <= context.call.room_for(workspace::kResidentCopy));
  if (wins_on_cpu) cost.cpu = on_cpu;
  if (wins_on_gpu) cost.gpu = after_gpu;
  Processor& processor = context.processors.pick(cost);
  return {processor, processor.place() == Place::kHost ? wins_on_cpu : wins_on_gpu};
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

}  // namespace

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

}  // namespace pgp::itemsets
