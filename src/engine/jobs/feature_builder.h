// The one table that the leader and all workers append their rows of features to.
//
// Features are too large to be copied twice, so they skip the lanes of an InputBuilder. A thread
// reserves its rows under a lock, and copies them beside the other threads. All stop only while the
// table moves to grow.
#pragma once

#include <shared_mutex>

#include "engine/jobs/columns.h"
#include "engine/jobs/pattern_stream.h"

namespace pgp::engine {

struct RowRange {
  size_t begin;
  size_t end;
};

// Missing numbers for every row, before the number at `position`. They stand for a column of arrays
// that was all NULL.
struct Gap {
  void insert_into(Call& call, match::FeatureTable& table) const {
    require(position <= table.width && added <= match::kMaxFeatures &&
            table.width <= match::kMaxFeatures);
    table.insert_missing(call, position, added);
  }

  size_t position = 0;
  size_t added = 0;
};

class FeatureBuilder {
 public:
  void begin_stream(match::PatternQuery query, size_t kept_bytes);
  // Before workers append. Returns the bytes that they may add, as rows or as a stream's matches.
  size_t expect(const Call& call, size_t rows);
  // Whether the rows are for append(). If not, they are for the stream.
  bool keeps(const match::FeatureTable& rows);
  // Takes over the leader's first table. Returns where the rows lie.
  RowRange append(TablePointer& rows, bool is_leaders);
  void widen(Call& call, const Gap& gap);
  bool has_lost_rows() const { return has_lost_rows_; }
  // When no thread appends any more. Null if there are no rows.
  TablePointer take();

  std::optional<PatternStream> stream;

 private:
  void grow_towards_estimate();
  std::span<std::byte> claim_fresh_page();

  const std::shared_ptr<MemoryBudget> budget_ = BudgetScope::current();
  std::mutex mutex_;
  std::shared_mutex values_mutex_;
  TablePointer table_;
  size_t expected_rows_ = 0;
  size_t allowance_ = 0;
  size_t touched_bytes_ = 0;
  bool is_open_to_workers_ = false;
  bool has_fed_rows_ = false;
  std::atomic<bool> has_lost_rows_ = false;
};

}  // namespace pgp::engine
