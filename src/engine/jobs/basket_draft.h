// Baskets that are still being read, and the jobs that let parallel workers feed them.
#pragma once

#include "core/itemsets/baskets.h"
#include "engine/jobs/feed.h"

namespace pgp::engine {

// The listed columns are the items, and then the baskets' ids if there are any. Returns the ticket.
struct OpenBasketFeed {
  uint64_t run(Task& task) const;

  bool has_ids = false;
};

struct FeedBaskets {
  bool run(Session& session) const;

  FeedHead head;
  Buffer<itemsets::Run> runs{};
  Buffer<Code> items{};
};

class BasketDraft : public Feed {
 public:
  struct LaneRows : Rows {
    Buffer<itemsets::Run> runs;
    Buffer<Code> items;
  };

  Buffer<itemsets::Run> runs;
  Buffer<Code> items;
  // One more than the largest number.
  size_t basket_numbers = 0;
  size_t item_numbers = 0;

 private:
  void take_in(Call& call, std::span<Lane* const> lanes,
               std::span<const Buffer<Code>> numbers) override;
};

}  // namespace pgp::engine
