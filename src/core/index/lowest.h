#pragma once

#include <algorithm>
#include <optional>

#include "core/memory/buffer.h"

namespace pgp::index {

// Keeps at least the `wanted` lowest of the values that it is offered, and at most twice as many.
template <class T>
class Lowest {
 public:
  explicit Lowest(size_t wanted) : wanted_(wanted) {}

  void offer(const T& value) {
    if (least_dropped_ && !(value < *least_dropped_)) return;
    kept_.push_back(value);
    if (kept_.size() / 2 < wanted_) return;
    std::nth_element(kept_.begin(), kept_.begin() + wanted_, kept_.end());
    least_dropped_ = kept_[wanted_];
    kept_.resize(wanted_);
  }

  // Nothing while it has all values.
  const std::optional<T>& least_dropped() const { return least_dropped_; }
  // In any order.
  Buffer<T> take() { return std::move(kept_); }

 private:
  size_t wanted_;
  Buffer<T> kept_;
  std::optional<T> least_dropped_;
};

}  // namespace pgp::index
