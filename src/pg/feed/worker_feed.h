// A parallel worker's end of a feed; see engine/jobs/feed.h.
#pragma once

#include <optional>
#include <vector>

#include "engine/jobs/feed.h"
#include "pg/engine/backend.h"
#include "pg/scan/row_filter.h"
#include "pg/types/interner.h"

namespace pgp::pg {

// Gives each value of a column its place in the worker's list, and notes those that are new there.
class ListedColumn {
 public:
  explicit ListedColumn(const ValueType& type);

  Code add(Datum value) {
    const Code number = interner_.add(value);
    if (number == noted_) [[unlikely]] {
      note_new_values();
    }
    return first_place_ + number;
  }
  // Appends the places of an array's elements that are not NULL.
  void add_elements(Datum array, Buffer<Code>& places);

  size_t new_bytes() const { return new_values_.bytes(); }
  engine::FedValues take_new_values();

 private:
  void note_new_values();

  Interner interner_;
  engine::FedValues new_values_;
  Code first_place_ = 0;  // of the interner's values
  Code noted_ = 0;
  size_t held_bytes_ = 0;
};

// Keeps for the leader the rows that are unusual, and those that the engine has no room for.
// A row's values may be listed only once it is sure to be fed.
class WorkerFeed : public RowFilter, Immovable {
 public:
  bool keeps(const Datum* values, const bool* nulls) final;
  void finish() final;

 protected:
  explicit WorkerFeed(uint64_t ticket);

  // Adds the row to the slice, and returns the bytes that this then has. Nothing if it is unusual.
  virtual std::optional<size_t> feed(const Datum* values, const bool* nulls) = 0;
  // Sends the slice with this head, and empties it.
  virtual void send_slice(engine::FeedHead head) = 0;

  // Returns memory for the largest array of the next slice, unless the link has closed. The engine
  // takes slices in while the next are decoded.
  template <class Job>
  MemoryBlock send(const Job& job) {
    constexpr unsigned kMostUnanswered = 4;
    const auto is_welcome = [&] {
      --unanswered_;
      return link_->receive<Job>();
    };
    const WaitEvent waiting;
    try {
      link_->send(job);
      const bool has_room = ++unanswered_ < kMostUnanswered || is_welcome();
      if (has_room && !is_finishing_) return link_->lend();
      while (unanswered_ > 0) is_welcome();
      PooledLink::give_back(std::move(link_));
    } catch (const std::exception&) {
      // The leader finds rows missing, and starts over.
      link_ = nullptr;
    }
    return {};
  }

  std::vector<ListedColumn> listed;

 private:
  void end_slice();

  uint64_t ticket_;
  InterruptListener listener_;
  std::unique_ptr<PooledLink> link_;
  uint64_t rows_ = 0;
  unsigned unanswered_ = 0;
  bool is_finishing_ = false;
};

}  // namespace pgp::pg
