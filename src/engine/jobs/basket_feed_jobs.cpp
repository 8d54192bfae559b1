#include "engine/jobs/basket_feed_jobs.h"

#include "core/memory/page_toucher.h"

namespace pgp::engine {
namespace {

size_t one_past_largest(Call& call, std::span<const Code> numbers) {
  size_t end = 0;
  for_each_piece(call, numbers, [&](std::span<const Code> piece) {
    for (const Code number : piece) end = std::max(end, size_t{number} + 1);
  });
  return end;
}

}  // namespace

uint64_t OpenBasketFeed::run(Task& task) const {
  const auto draft = task.draft<BasketDraft>();
  // Numbering holds the runs twice. Rows beyond this pass through the leader, which takes less.
  draft->feed.open(task.call().room_for(workspace::kKeptRows) / 2);
  return task.runner().drafts.add(draft);
}

bool FeedBaskets::run(Session& session) const {
  const auto draft = std::dynamic_pointer_cast<BasketDraft>(session.runner().drafts.find(ticket));
  return draft && draft->feed.add(worker, runs);
}

CloseBasketFeed::Result CloseBasketFeed::run(Task& task) const {
  Call& call = task.call();
  BasketFeed& feed = task.draft<BasketDraft>()->feed;
  feed.close();
  Result result;
  Buffer<bool> has_item;
  for (auto& [worker, lane] : feed.lanes()) {
    call.check();
    result.rows += lane.runs.rows;
    result.runs += lane.runs.lengths.size();
    move_or_append(call, result.ids, lane.runs.ids);
    lane.runs.ids = {};
    if (lane.has_item.size() > has_item.size()) std::swap(lane.has_item, has_item);
    for (size_t item = 0; item < lane.has_item.size(); ++item)
      has_item[item] |= lane.has_item[item];
    lane.has_item = {};
  }
  for (Code item = 0; item < has_item.size(); ++item) {
    if (has_item[item]) result.items.push_back(item);
  }
  return result;
}

void NumberFedBaskets::run(Task& task) const {
  Call& call = task.call();
  const auto draft = task.draft<BasketDraft>();
  draft->feed.close();
  require(items.size() == numbers.size() && are_below(items, FedRuns::kItemLimit));
  Buffer<Code> number_of = filled_buffer<Code>(call, one_past_largest(call, items), 0);
  for (size_t i = 0; i < items.size(); ++i) number_of[items[i]] = numbers[i];
  draft->item_numbers = std::max(draft->item_numbers, one_past_largest(call, numbers));
  draft->basket_numbers =
      std::max({draft->basket_numbers, one_past_largest(call, baskets), size_t{1}});

  struct Piece {
    std::span<const Code> items;
    size_t place;
  };
  Buffer<Piece> pieces;
  size_t total = draft->items.size();
  size_t run = 0;
  for (const auto& [worker, lane] : draft->feed.lanes()) {
    const FedRuns& fed = lane.runs;
    require(baskets.empty() || run + fed.lengths.size() <= baskets.size());
    for_each_piece(call, std::span(fed.lengths), [&](std::span<const uint32_t> piece) {
      for (const uint32_t length : piece) {
        draft->runs.push_back({baskets.empty() ? 0 : baskets[run++], length});
      }
    });
    // Each fills a huge page, which two threads would both clear.
    for (std::span left(fed.items); !left.empty();
         left = left.subspan(pieces.back().items.size())) {
      pieces.push_back({left.first(std::min(left.size(), kHugePage / sizeof(Code))), total});
      total += pieces.back().items.size();
    }
  }
  draft->items.resize(total);
  call.parallel_for(pieces.size(), [&](size_t piece, unsigned) {
    const std::span<const Code> map = number_of;
    Code* out = &draft->items[pieces[piece].place];
    for (const Code item : pieces[piece].items) {
      require(item < map.size());
      *out++ = map[item];
    }
  });
  draft->feed.lanes().clear();
}

}  // namespace pgp::engine
