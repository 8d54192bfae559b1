#include "core/shards/mine.h"

#include <algorithm>

#include "core/shards/levels.h"
#include "core/shards/two_passes.h"
#include "core/shards/vocabulary.h"

namespace pgp::shards {
namespace {

// A shard wastes about as long on too many patterns as one server would take to read the union.
// All replies together must fit in memory, and each in one message.
uint64_t candidates_to_allow(const Shards& shards) {
  const uint64_t fitting =
      std::min(shards.call().memory(Location::kHost)->limit(), 2 * kGiB) / 64 / shards.size();
  return std::clamp<uint64_t>(fitting, 1, std::max<uint64_t>(64 * shards.survey().population, 1e5));
}

uint64_t lowest_count(const PatternList& patterns) {
  uint64_t lowest = UINT64_MAX;
  for (size_t i = 0; i < patterns.size(); ++i) lowest = std::min(lowest, patterns[i].count);
  return lowest;
}

// A count that top_k patterns are sure to reach, or 0: that of one shard's best, counted on all.
uint64_t count_of_top(Shards& shards, uint64_t least_count, const Selection& selection,
                      uint64_t max_candidates) {
  const uint64_t top_k = selection.top_k.value_or(UINT64_MAX);
  if (top_k > std::min(max_candidates, shards.call().settings().max_results)) return 0;
  shards.call().begin_phase("finding each shard's best patterns");
  const LocalQuery query{least_count, selection, true, true};
  Found best;
  uint64_t best_lowest = 0;
  for (Reader& reply : shards.ask(shards.requests_above_slacks(Request::kList, query))) {
    if (!reply.flag()) continue;
    Found own{reply.items(), {}};
    while (!reply.done()) own.patterns.add(read_tallied_pattern(reply, own.items.size()));
    const uint64_t lowest = lowest_count(own.patterns);
    if (own.patterns.size() < top_k || lowest <= best_lowest) continue;
    best = std::move(own);
    best_lowest = lowest;
  }
  if (best.patterns.empty()) return 0;
  for (size_t i = 0; i < best.patterns.size(); ++i) best.patterns.set_tally(i, 0, 0);
  shards.count(best.items, best.patterns);
  return lowest_count(best.patterns);
}

// Fails early if one shard's own patterns pass max_results, which the levels would take long to
// find.
void check_each_shard(Shards& shards, uint64_t least_count, const Selection& selection) {
  std::vector<Writer> requests = shards.requests(Request::kCandidates);
  for (Writer& request : requests) {
    write(request, LocalQuery{least_count, selection});
    request.items({});
  }
  shards.ask(requests, shards.call().settings().max_results);
}

Items named_items(const Query& query) {
  Items named;
  for (const std::string& item : query.containing) named.push_back(item);
  if (query.starts_with) named.push_back(*query.starts_with);
  if (query.ends_with) named.push_back(*query.ends_with);
  return named;
}

Anchors anchors_of(const Query& query, std::span<const Code> named) {
  Anchors anchors{Buffer<Code>(named.first(query.containing.size())), {}, {}};
  Buffer<Code>& containing = anchors.containing;
  std::ranges::sort(containing);
  containing.resize(std::unique(containing.begin(), containing.end()) - containing.begin());
  if (query.starts_with) anchors.starts_with = named[query.containing.size()];
  if (query.ends_with) anchors.ends_with = named.back();
  return anchors;
}

}  // namespace

Found mine(Shards& shards, const Query& query) {
  Call& call = shards.call();
  const Selection& selection = query.selection;
  uint64_t least_count = query.thresholds.least_count(shards.survey().population);
  if (least_count > shards.survey().population) return {};
  const uint64_t allowed = candidates_to_allow(shards);
  const uint64_t max_candidates = query.max_candidates > 0 ? query.max_candidates : allowed;
  least_count = std::max(least_count, count_of_top(shards, least_count, selection, allowed));

  Vocabulary vocabulary = agree_on_items(shards, least_count, named_items(query));
  const Items& items = vocabulary.items;
  if (items.empty() || std::ranges::count(vocabulary.named, kNoCode) > 0) return {};
  std::optional<PatternList> found =
      mine_in_two_passes(shards, items, least_count, selection, max_candidates);
  if (!found) {
    if (!selection.top_k) check_each_shard(shards, least_count, selection);
    found = mine_by_levels(shards, items, least_count, selection,
                           anchors_of(query, vocabulary.named), max_candidates);
  }
  check_found(call, found->size(), selection);
  call.begin_phase("sorting");
  found->sort(call);
  found->keep_first(selection.top_k.value_or(SIZE_MAX));
  return {std::move(vocabulary.shown), std::move(*found)};
}

}  // namespace pgp::shards
