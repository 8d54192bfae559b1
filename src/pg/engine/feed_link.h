// A parallel worker's link to the engine, for slices of rows that bypass its leader.
#pragma once

#include "pg/engine/backend.h"

namespace pgp::pg {

// `Job` answers whether more rows are welcome.
template <class Job>
class FeedLink : Immovable {
 public:
  FeedLink() : link_(backend().links.acquire(LinkPool::Need::kIfRunning)) {
    if (link_) link_->set_listener(&listener_);
  }

  bool is_open() const { return link_ != nullptr; }

  // The engine takes slices in while the next are decoded. Returns memory for the largest array of
  // the next, unless the link has closed.
  MemoryBlock send(const Job& job, bool is_last) {
    constexpr unsigned kMostUnanswered = 4;
    const WaitEvent waiting;
    try {
      link_->send(job);
      const bool has_room = ++unanswered_ < kMostUnanswered || receive();
      if (has_room && !is_last) return link_->lend();
      while (unanswered_ > 0) receive();
      backend().links.give_back(std::move(link_));
    } catch (const std::exception&) {
      // The leader finds rows missing, and starts over.
      link_ = nullptr;
    }
    return {};
  }

 private:
  bool receive() {
    --unanswered_;
    return link_->template receive<Job>();
  }

  InterruptListener listener_;
  std::unique_ptr<PooledLink> link_;
  unsigned unanswered_ = 0;
};

}  // namespace pgp::pg
