// Which patterns are frequent enough, for itemset and episode mining alike.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>

#include "core/base/basics.h"
#include "core/exec/top_k.h"

namespace pgp {

struct Thresholds {
  std::optional<double> min_support;
  std::optional<uint64_t> min_count;

  bool given() const { return min_support || min_count; }
  // The least count that is frequent among `n` baskets, rows or sequences. At least 1.
  uint64_t least_count(uint64_t n) const {
    uint64_t count = 1;
    if (min_support && n > 0) {
      // The product may round either way, so the division has the last word: 7 of 100 passes 0.07.
      const auto total = static_cast<double>(n);
      count = std::max<uint64_t>(static_cast<uint64_t>(*min_support * total), 2) - 1;
      while (static_cast<double>(count) / total < *min_support) ++count;
    }
    return std::max(count, min_count.value_or(1));
  }
};

// Which of the frequent patterns a call returns.
struct Selection {
  uint32_t min_size = 1;
  uint32_t max_size = UINT32_MAX;
  std::optional<uint64_t> top_k;
};

// The count that a pattern needs to be among the best k. That threshold rises as the threads of a
// search report the counts of the patterns that they find.
class TopKThreshold : Immovable {
 public:
  TopKThreshold(uint64_t k, uint64_t least) : threshold_(least), best_(k) {}

  // A pattern with a lower count is not among the best k.
  uint64_t threshold() const { return threshold_.load(std::memory_order_relaxed); }

  // Each count is that of a result which was not reported before.
  void report(std::span<const uint64_t> counts) {
    const std::lock_guard lock(mutex_);
    for (const uint64_t count : counts) best_.offer(count);
    if (best_.kth() != nullptr && *best_.kth() > threshold()) threshold_ = *best_.kth();
  }

 private:
  std::atomic<uint64_t> threshold_;
  std::mutex mutex_;
  TopK<uint64_t, std::greater<>> best_;
};

}  // namespace pgp
