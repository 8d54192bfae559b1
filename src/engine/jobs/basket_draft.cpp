#include "engine/jobs/basket_draft.h"

namespace pgp::engine {
namespace {

using itemsets::Run;

size_t one_past_largest(Call& call, std::span<const Code> numbers) {
  size_t end = 0;
  for_each_chunk(call, numbers, [&](std::span<const Code> piece) {
    for (const Code number : piece) end = std::max(end, size_t{number} + 1);
  });
  return end;
}

}  // namespace

uint64_t OpenBasketFeed::run(Task& task) const {
  return Feed::open<BasketDraft>(task, has_ids ? 2 : 1,
                                 task.call().available_for(workspace::kRowsInLanes));
}

bool FeedBaskets::run(Session& session) const {
  size_t in_runs = 0;
  for (const Run& run : runs) in_runs += run.items;
  require(in_runs == items.size());
  return Feed::add<BasketDraft>(session, head, [&](BasketDraft&, BasketDraft::LaneRows& own) {
    own.runs.append(runs);
    own.items.append(items);
    return runs.size() * sizeof(Run) + items.size() * sizeof(Code);
  });
}

void BasketDraft::take_in(Call& call, std::span<Lane* const> lanes,
                          std::span<const Buffer<Code>> numbers) {
  const bool has_ids = numbers.size() == 2;
  item_numbers = std::max(item_numbers, one_past_largest(call, numbers[0]));
  basket_numbers = std::max(basket_numbers, has_ids ? one_past_largest(call, numbers[1]) : 1);
  append_lanes(call, runs, lanes, &LaneRows::runs, [&](Run run, const Lane& lane) {
    return Run{has_ids ? lane.numbers[1][run.basket] : 0, run.items};
  });
  append_lanes(call, items, lanes, &LaneRows::items,
               [](Code item, const Lane& lane) { return lane.numbers[0][item]; });
}

}  // namespace pgp::engine
