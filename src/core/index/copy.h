// The engine's copy of an index: its rows in 8 bits a number, as one metric sees them.
//
// Unlike other inputs the copy changes. It knows the version of each of the index's pages, and
// replace() swaps all rows of the pages that have changed. Rows lie in slots, 32 to a panel. The
// slots of one page form a linked list, and so do the free ones, so no row ever moves.
//
// Each change raises the copy's generation, and each panel notes the generation of its last change.
// The GPU therefore uploads only the panels that it lacks. Searches share a lock that a change
// takes alone.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <shared_mutex>

#include "core/data/input.h"
#include "core/index/scalar_quantizer.h"

namespace pgp::index {

// Takes a lock, with checks for a cancel. ThreadSanitizer knows only the waits that follow the
// system's clock.
template <class Lock>
Lock wait_for(Call& call, typename Lock::mutex_type& mutex) {
  Lock lock(mutex, std::try_to_lock);
  while (!lock) {
    call.check();
    static_cast<void>(
        lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(20)));
  }
  return lock;
}

// A random number that a page gets at each change. 0 stands for no version.
using PageVersion = uint64_t;

// The rows that some of an index's pages hold now.
struct PageRows {
  struct Page {
    uint32_t number;
    uint32_t rows;
    PageVersion version;
  };
  enum class Kind : uint8_t { kNumbers, kIncomplete, kOtherWidth };

  bool suits(const CopyShape& shape) const;
  // Forgets the rows, and keeps the memory.
  void clear();

  Buffer<Page> pages;
  Buffer<uint64_t> handles;  // by which the index knows each row in its page
  Buffer<Kind> kinds;
  Buffer<Key> keys;
  Buffer<std::byte> numbers;  // of the rows of Kind::kNumbers
};

class IndexCopy : public Input {
 public:
  struct RowAddress {
    uint64_t handle;
    uint32_t page;
    Slot next;  // of the same page
  };

  // The copy's memory is charged to `budget`, and to no call.
  IndexCopy(ScalarQuantizer quantizer, size_t expected_rows, std::shared_ptr<MemoryBudget> budget);

  static size_t bytes_for(const CopyShape& shape, size_t rows);
  size_t bytes() const override { return bytes_; }
  size_t rows() const { return rows_; }
  const ScalarQuantizer& quantizer() const { return quantizer_; }
  const PanelLayout& layout() const { return layout_; }

  // These two changes wait for the passes under way. If one throws, each page has its old rows or
  // its new.
  void replace(Call& call, const PageRows& changed);
  void drop_pages_from(Call& call, uint32_t first);

  // All methods below need this lock.
  std::shared_lock<std::shared_timed_mutex> read(Call& call) const;

  PageVersion page_version(uint32_t page) const {
    return page < pages_.size() ? pages_[page].version : 0;
  }
  size_t panels() const { return generations_.size(); }
  const std::byte* panel(size_t number) const { return panels_.data() + number * layout_.bytes(); }
  const RowAddress& address(Slot slot) const { return addresses_[slot]; }

  // The generation rises with each change.
  uint64_t generation() const { return generation_; }
  // Calls visit(panel), in order, for the panels that have changed since that generation.
  void for_each_change(uint64_t since, FunctionRef<void(size_t panel)> visit) const;

 private:
  static constexpr Slot kNoSlot = UINT32_MAX;
  static constexpr size_t kPanelsInRun = 256;

  struct PageState {
    PageVersion version = 0;
    Slot first = kNoSlot;
  };

  std::unique_lock<std::shared_timed_mutex> write(Call& call);
  void empty_page(uint32_t page);
  void allocate(size_t rows);
  void set_terms(Slot slot, const RowTerms& terms);
  void note_change(Slot slot);
  void count_bytes();

  ScalarQuantizer quantizer_;
  PanelLayout layout_;
  std::shared_ptr<MemoryBudget> budget_;
  std::atomic<size_t> bytes_ = 0;
  std::atomic<size_t> rows_ = 0;

  mutable std::shared_timed_mutex mutex_;
  Buffer<std::byte> panels_;
  Buffer<RowAddress> addresses_;
  Buffer<PageState> pages_;
  Slot first_free_ = kNoSlot;
  uint64_t generation_ = 0;
  Buffer<uint64_t> generations_;      // of each panel's last change
  Buffer<uint64_t> run_generations_;  // the highest of each run of panels
};

}  // namespace pgp::index
