// What the CPU keeps beside a large copy that it searches often: the short vector of each row, for
// a first pass, and each row's bytes end to end, for the few rows that the pass leaves.
//
// Unlike most derived values, this one follows its input's changes.
#pragma once

#include <mutex>

#include "core/index/copy.h"
#include "cpu/families.h"
#include "cpu/prune/first_pass.h"

namespace pgp::cpu::index {

// After a failure, something sits out some turns, and more each time. A race between threads only
// changes how many.
class Backoff {
 public:
  bool sits_out() { return left_ > 0 && left_-- > 0; }
  void note(bool has_failed) {
    const int length = length_;
    if (has_failed) {
      left_ = length_ = std::min(2 * length + 1, 31);
    } else if (length > 0) {
      length_ = length / 2;
    }
  }

 private:
  std::atomic<int> length_ = 0;
  std::atomic<int> left_ = 0;
};

class ShortRows : public Derived {
 public:
  // Brought up to date for a pass of so many `queries`. Null if short rows do not pay yet, do not
  // fit, or would say little. Keep the copy locked for reading while using them.
  static std::shared_ptr<const ShortRows> of(Call& call, const IndexCopy& copy, size_t queries);

  // The rows are made only if there are axes.
  ShortRows(Call& call, const IndexCopy& copy, std::optional<prune::Axes> axes);

  const prune::Encoding& encoding() const { return encoding_; }
  const std::byte* panel(size_t number) const {
    return panels_.data() + number * encoding_.layout().bytes();
  }
  // A row's RowTerms in the copy, and then its bytes.
  const std::byte* record(Slot slot) const { return records_.data() + slot * record_bytes_; }
  size_t record_bytes() const { return record_bytes_; }
  size_t host_bytes() const override {
    return panels_.bytes() + records_.bytes() + (axes_ ? axes_->bytes() : 0);
  }

  // In passes, after one that the short rows did little for.
  mutable Backoff backoff;

 private:
  bool suits(const IndexCopy& copy) const;
  void catch_up(Call& call, const IndexCopy& copy);
  void fill(const IndexCopy& copy, size_t number, Buffer<float>& vectors);

  std::optional<prune::Axes> axes_;
  prune::Encoding encoding_;
  size_t capacity_;  // in panels
  size_t record_bytes_;
  Buffer<std::byte> panels_;
  Buffer<std::byte> records_;
  std::timed_mutex mutex_;
  uint64_t generation_ = 0;
  std::atomic<size_t> filled_ = 0;  // panels, since the axes were fitted
};

}  // namespace pgp::cpu::index
