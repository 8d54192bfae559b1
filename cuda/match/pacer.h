#pragma once

#include <array>

#include "cuda/runtime/lease.h"

namespace pgp::gpu::match {

// Keeps the queue of launches short enough for a prompt cancel.
class Pacer {
 public:
  // In seconds.
  static constexpr double kLongestLaunch = 0.006;

  explicit Pacer(Call& call)
      : call_(call), marks_{Event(lease_of(call).context()), Event(lease_of(call).context())} {}

  // Call it after each launch, with the time that this is expected to take.
  void note(double seconds) {
    queued_ += seconds;
    if (queued_ < kLongestLaunch) return;
    queued_ = 0;
    marks_[next_].wait(call_);
    marks_[next_].record(lease_of(call_).compute());
    next_ = (next_ + 1) % marks_.size();
  }

 private:
  Call& call_;
  std::array<Event, 2> marks_;
  size_t next_ = 0;
  double queued_ = 0;
};

}  // namespace pgp::gpu::match
