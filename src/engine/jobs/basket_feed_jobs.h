// Baskets of small integers that parallel workers send straight to the engine. Their leader then
// numbers just the id of each run and the distinct items.
#pragma once

#include "engine/jobs/basket_draft.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

// Returns the workers' ticket.
struct OpenBasketFeed {
  uint64_t run(Task& task) const;
};

// Returns whether more runs are welcome. If the feed has ended, these are lost.
struct FeedBaskets {
  bool run(Session& session) const;

  uint64_t ticket = 0;
  uint32_t worker = 0;
  FedRuns runs{};
};

struct CloseBasketFeed {
  struct Result {
    uint64_t rows = 0;
    size_t runs = 0;
    Buffer<uint64_t> ids;
    Buffer<Code> items;  // distinct
  };

  Result run(Task& task) const;
};

// Appends what was fed, as AppendBaskets would.
struct NumberFedBaskets {
  void run(Task& task) const;

  Buffer<Code> baskets;  // for each of the ids
  Buffer<Code> items;    // as CloseBasketFeed gave them
  Buffer<Code> numbers;  // for each of those
};

}  // namespace pgp::engine
