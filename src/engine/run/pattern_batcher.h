// Answers the patterns that wait for the same resident rows in one pass over them.
//
// Nothing waits for a batch to fill. A call that finds the rows free searches at once, for itself
// and for all that came while they were busy.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "core/match/nearest.h"

namespace pgp::engine {

class Task;

class PatternBatcher : Immovable {
 public:
  // The table must be one of the task's inputs.
  match::Matches search(Task& task, const match::FeatureTable& table,
                        const match::PatternQuery& query);

 private:
  struct Request;
  struct Queue;
  class Membership;
  using Batch = std::vector<std::shared_ptr<Request>>;

  void lead(Task& task, Queue& queue, const Batch& batch, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::list<std::weak_ptr<Queue>> queues_;
};

}  // namespace pgp::engine
