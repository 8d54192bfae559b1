// Answers the searches that wait for the same resident rows in one pass over them.
//
// A call that finds the rows free searches for itself and for all that came while they were busy.
// It waits for others only just after a long pass on the CPU.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "core/data/input.h"
#include "core/match/metric.h"

namespace pgp::engine {

class Task;

class Batcher : Immovable {
 public:
  // A request owns all that a pass reads and writes, so that its call may leave at any time. All
  // requests for one input are of one class.
  class Request {
   public:
    virtual ~Request() = default;
  };
  using Pass = FunctionRef<void(std::span<Request* const>)>;

  // Has this call or another run its `pass` on a batch with the request in it. Returns false if the
  // request should be answered alone. The caller must hold the rows.
  bool answer(Task& task, const Input& rows, const match::MetricOptions& options,
              std::shared_ptr<Request> request, Pass pass);

 private:
  struct Member;
  struct Queue;
  class Membership;
  using Batch = std::vector<std::shared_ptr<Member>>;

  void lead(Task& task, Queue& queue, const Batch& batch, Pass pass,
            std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::list<std::shared_ptr<Queue>> queues_;
};

}  // namespace pgp::engine
