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

// The processor for the pairs, or null if the data is better searched by projection.
Processor* choose_for_pairs(const Context& context, const Root& root, const Bitmaps* kept) {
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
  cost.cpu += building;
  cost.gpu += building;
  const double by_projection =
      (costs::of_list_pairs(root.occurrences, baskets) + 4 * values * costs::kScanItem) / threads;
  const bool projection_wins = context.overrides.strategy == Strategy::kAuto &&
                               by_projection < cost.cpu && list_bytes < room / 2;
  if (projection_wins) cost.cpu = by_projection;
  Processor& processor = context.processors.pick(cost);
  return projection_wins && processor.place() == Place::kHost ? nullptr : &processor;
}

// The processor for the children of `level`, or null if it is better finished depth-first.
Processor* choose_for_children(const Context& context, const Level& level) {
  const Level::Outlook outlook = level.outlook();
  if (outlook.parents == 0 || context.overrides.strategy == Strategy::kDepthFirst) return nullptr;
  Cost cost = costs::of_counting(context, outlook.children, level.bitmaps());
  // A subtree stays on one thread, and grows faster than its number of children.
  const double share = std::max(1.0 / context.call.threads(), 4 * outlook.largest_share);
  const double depth_first = outlook.depth_first_seconds * std::min(share, 1.0);
  const bool balanced = share <= 2.0 / context.call.threads() || level.depth() > 3;
  const bool depth_first_wins =
      context.overrides.strategy == Strategy::kAuto && balanced && depth_first < cost.cpu;
  if (depth_first_wins) cost.cpu = depth_first;
  Processor& processor = context.processors.pick(cost);
  return depth_first_wins && processor.place() == Place::kHost ? nullptr : &processor;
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
    if (Processor* next = choose_for_children(context, *level)) {
      path.push_back({std::move(level), next});
    } else {
      context.call.begin_phase("searching depth-first");
      level->finish_depth_first();
    }
  }
}

}  // namespace

void search(const Context& context, const Root& root, Visitors& visitors) {
  std::shared_ptr<Bitmaps> bitmaps = kept_bitmaps(root);
  Processor* processor = choose_for_pairs(context, root, bitmaps.get());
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
