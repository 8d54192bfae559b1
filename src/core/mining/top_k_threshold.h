// The count that a pattern needs to be among the best k.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <span>

#include "core/base/basics.h"
#include "core/memory/buffer.h"

namespace pgp {

// It rises as the threads of a search report the counts of the patterns that they find.
class TopKThreshold : Immovable {
 public:
  TopKThreshold(uint64_t k, uint64_t least) : k_(k), threshold_(least) {}

  // A pattern with a lower count is not among the best k.
  uint64_t threshold() const { return threshold_.load(std::memory_order_relaxed); }

  // Each count is that of a result which was not reported before.
  void report(std::span<const uint64_t> counts) {
    const std::lock_guard lock(mutex_);
    for (const uint64_t count : counts) {
      if (best_.size() == k_) {
        if (count <= best_[0]) continue;
        std::pop_heap(best_.begin(), best_.end(), std::greater<>());
        best_.pop_back();
      }
      best_.push_back(count);
      std::push_heap(best_.begin(), best_.end(), std::greater<>());
    }
    if (best_.size() == k_ && best_[0] > threshold()) threshold_ = best_[0];
  }

 private:
  uint64_t k_;
  std::atomic<uint64_t> threshold_;
  std::mutex mutex_;
  Buffer<uint64_t> best_;  // a heap, lowest first
};

}  // namespace pgp
