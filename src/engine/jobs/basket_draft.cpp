#include "engine/jobs/basket_draft.h"

#include <algorithm>
#include <numeric>

namespace pgp::engine {

BasketFeed::Lane& BasketFeed::lane_of(uint32_t worker) {
  constexpr uint32_t kMostWorkers = 1024;
  require(worker <= kMostWorkers);
  const std::lock_guard lock(lanes_mutex_);
  return lanes_[worker];
}

bool BasketFeed::add(uint32_t worker, const FedRuns& more) {
  Code largest = 0;
  for (const Code item : more.items) largest = std::max(largest, item);
  require(largest < FedRuns::kItemLimit &&
          (more.ids.empty() || more.ids.size() == more.lengths.size()) &&
          std::accumulate(more.lengths.begin(), more.lengths.end(), size_t{0}) ==
              more.items.size());
  const std::shared_lock adding(adding_);
  if (is_closed_) return false;
  const BudgetScope charged(budget_);
  Lane& lane = lane_of(worker);
  const std::lock_guard lock(lane.mutex);
  // If memory runs out halfway, the lane is dropped, and the leader finds its rows missing.
  FedRuns runs = std::exchange(lane.runs, {});
  if (largest >= lane.has_item.size()) {
    const size_t added = largest + 1 - lane.has_item.size();
    std::fill_n(lane.has_item.extend(added), added, false);
  }
  bool* const has_item = lane.has_item.data();
  for (const Code item : more.items) has_item[item] = true;
  runs.rows += more.rows;
  runs.ids.append(more.ids);
  runs.lengths.append(more.lengths);
  runs.items.append(more.items);
  lane.runs = std::move(runs);
  const size_t bytes = more.ids.size() * sizeof(uint64_t) +
                       (more.lengths.size() + more.items.size()) * sizeof(uint32_t);
  return (bytes_ += bytes) < allowance_;
}

void BasketFeed::close() {
  const std::lock_guard lock(adding_);
  is_closed_ = true;
}

}  // namespace pgp::engine
