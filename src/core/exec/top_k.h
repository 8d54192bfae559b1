// The best k of the values that a search comes across.
#pragma once

#include <algorithm>
#include <functional>

#include "core/exec/loops.h"
#include "core/exec/sort.h"

namespace pgp {

// Offers `value` to a heap of at most k values that has its worst on top, and returns the heap's
// new size. For callers that keep many heaps in one block of memory; all others use TopK.
template <class T, class Better>
size_t offer_to_heap(T* heap, size_t size, size_t k, const T& value, const Better& better) {
  if (size == k) {
    if (!better(value, heap[0])) return size;
    std::pop_heap(heap, heap + size--, better);
  }
  heap[size++] = value;
  std::push_heap(heap, heap + size, better);
  return size;
}

// k is at least 1. Of equally good values, the later ones are dropped or kept at will.
template <class T, class Better = std::less<>>
class TopK {
 public:
  // Keeps a heap, so that kth() is always up to date.
  explicit TopK(size_t k, Better better = {}) : k_(k), better_(std::move(better)) {}

  // Collects up to 2 k values and then drops the worse half. A value costs constant time however
  // large k is, and kth() lags behind.
  static TopK lazy(Call& call, size_t k) {
    TopK best(k);
    best.lazy_for_ = &call;
    return best;
  }

  // No value worse than this one is wanted any more. Null until that is known of some value.
  const T* kth() const { return kth_ == kUnknown ? nullptr : &values_[kth_]; }
  // In no order. Changes must leave the values as good as they were.
  std::span<T> values() { return values_; }

  void offer(const T& value) {
    if (kth_ != kUnknown && !better_(value, values_[kth_])) return;
    const size_t size = values_.size();
    if (lazy_for_ != nullptr) {
      is_sorted_ = is_sorted_ && (size == 0 || !better_(value, values_.back()));
      values_.push_back(value);
      if (values_.size() / 2 >= k_) cut();
      return;
    }
    is_sorted_ = false;
    if (size < k_) values_.extend(1);
    if (offer_to_heap(values_.data(), size, k_, value, better_) == k_) kth_ = 0;
  }

  // Only a lazy TopK takes sorted values. The first values, which are often all, need neither a
  // copy nor another sort.
  void offer_sorted(Buffer<T> sorted) {
    if (values_.empty()) std::swap(values_, sorted);
    for_each_chunk(*lazy_for_, std::span(sorted), [&](std::span<T> chunk) {
      for (const T& value : chunk) offer(value);
    });
    if (kth_ == kUnknown) cut();
  }

  // Both methods end the offers. From a lazy TopK, take() gives all values up to kth(), even if
  // those are more than k.
  Buffer<T> take() {
    kth_ = kUnknown;
    return std::move(values_);
  }
  Buffer<T> take_sorted(Call& call) {
    if (lazy_for_ != nullptr) cut();
    if (!is_sorted_) sort_any(call, std::span(values_), better_);
    return take();
  }

 private:
  static constexpr size_t kUnknown = SIZE_MAX;

  void cut() {
    if (values_.size() < k_) return;
    if (!is_sorted_) select_nth(*lazy_for_, std::span(values_), k_ - 1, better_);
    values_.resize(k_);
    kth_ = k_ - 1;
  }

  size_t k_;
  Better better_;
  Call* lazy_for_ = nullptr;
  Buffer<T> values_;
  size_t kth_ = kUnknown;  // in values_
  bool is_sorted_ = true;
};

}  // namespace pgp
