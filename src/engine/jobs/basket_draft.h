// Baskets that are still being read.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>

#include "core/itemsets/grouping.h"
#include "engine/run/task.h"

namespace pgp::engine {

// Runs as a parallel worker sends them, with their values not yet numbered.
struct FedRuns {
  static constexpr Code kItemLimit = Code{1} << 22;

  uint64_t rows = 0;
  Buffer<uint64_t> ids;  // of each run's basket; empty if each run is a basket
  Buffer<uint32_t> lengths;
  Buffer<Code> items;  // below kItemLimit
};

// What parallel workers have sent. Each has a lane of its own, so none waits for another.
class BasketFeed {
 public:
  struct Lane {
    std::mutex mutex;
    FedRuns runs;
    Buffer<bool> has_item;
  };

  void open(size_t allowance) { allowance_ = allowance; }
  // On any thread. Returns whether more are welcome. Once it is closed, these are lost.
  bool add(uint32_t worker, const FedRuns& more);
  void close();
  // Once it is closed.
  std::map<uint32_t, Lane>& lanes() { return lanes_; }

 private:
  Lane& lane_of(uint32_t worker);

  std::shared_ptr<MemoryBudget> budget_ = BudgetScope::current();
  std::shared_mutex adding_;  // shared by all that add
  std::mutex lanes_mutex_;
  std::map<uint32_t, Lane> lanes_;
  std::atomic<size_t> allowance_ = 0;
  std::atomic<size_t> bytes_ = 0;
  bool is_closed_ = false;
};

struct BasketDraft : Draft {
  void close() override { feed.close(); }

  Buffer<itemsets::Run> runs;
  Buffer<Code> items;
  // One more than the largest number.
  size_t basket_numbers = 0;
  size_t item_numbers = 0;
  BasketFeed feed;
};

}  // namespace pgp::engine
