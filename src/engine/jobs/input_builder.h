// The jobs that bring decoded rows to the engine, and the builder that gathers them.
//
// The leader appends slices of columns to its call's builder. In a parallel read it first opens a
// feed, and each worker then sends its own slices over a link of its own. Every worker has a lane
// in the builder, so that none waits for another.
//
// A worker numbers values by their positions in its own lists, and sends the values that are new
// to those lists with each slice. Closing the feed compares the lists of all lanes on threads, and
// gives the leader each value that it lacks once. A Build job then takes the lanes' rows as one set
// of columns, as if the leader had decoded them all.
//
// If a worker's slice is lost, the leader finds rows missing and reads again without a feed.
#pragma once

#include <map>

#include "engine/jobs/feature_builder.h"

namespace pgp::engine {

struct AppendColumns {
  void run(Task& task);

  Columns slice;
};

// Returns the ticket by which workers find the builder.
struct OpenFeed {
  uint64_t run(Task& task) const;

  size_t lists = 0;
  std::optional<size_t> expected_feature_rows{};  // nothing unless the rows are features
};

// A worker's slice. Returns whether more are welcome; if not, the leader must get the other rows.
struct FeedColumns {
  bool run(Session& session);

  uint64_t ticket = 0;
  uint32_t worker = 0;
  uint64_t rows = 0;
  Columns slice{};
  std::vector<ValueImages> new_values{};  // for each list
};

struct CloseFeed {
  struct Result {
    uint64_t rows = 0;                      // fewer than were sent, if any were lost
    std::vector<ValueImages> new_values{};  // for the leader to append to its lists
    size_t unlisted_keys = 0;
  };

  Result run(Task& task) const;

  std::vector<ValueImages> known_values{};  // the leader's lists
  bool lists_keys = true;                   // if not, the new keys are only counted
};

class InputBuilder : public Builder {
 public:
  void append(Task& task, Columns& slice);
  void open_feed(const Call& call, const OpenFeed& feed);
  // On the thread of the worker's link.
  bool feed(Runner& runner, FeedColumns& fed);
  void close() override;
  CloseFeed::Result close_feed(Call& call, const CloseFeed& job);
  // For a Build job: all rows of the task's builder, and then `last`, in the leader's numbers.
  static Columns take(Task& task, Columns& last, const TimeRecoding& times = {});

  FeatureBuilder features;

 private:
  struct Lane {
    // The leader's number for a position in one of the worker's lists. A column whose list is
    // empty holds no positions, and stays as it is.
    template <class T>
    T number(size_t list, T position) const {
      if (list >= numbers.size() || numbers[list].empty()) return position;
      require(position >= 0 && position < static_cast<T>(numbers[list].size()));
      return numbers[list][static_cast<size_t>(position)];
    }

    std::mutex mutex;
    uint64_t rows = 0;
    Columns columns;
    Buffer<RowRange> feature_rows;  // features go to the one table at once
    std::vector<ValueImages> values;
    std::vector<std::span<const Code>> numbers;
    size_t first_entry = 0;  // among those of all lanes
  };

  size_t add_to_lane(Runner& runner, Lane& lane, FeedColumns& fed);
  template <class T, class Convert>
  void gather(Call& call, Buffer<T> Columns::*column, const Convert& convert);
  void gather_entries(Call& call);
  void number_features(Call& call, match::FeatureTable& table) const;

  const std::shared_ptr<MemoryBudget> budget_ = BudgetScope::current();
  Columns own_;               // the leader's rows
  std::shared_mutex adding_;  // shared by all workers that add
  std::mutex lanes_mutex_;
  std::map<uint32_t, Lane> lanes_;
  std::vector<Buffer<Code>> numbers_;  // for each list, those of all lanes
  size_t lists_ = 0;
  size_t allowance_ = 0;  // of bytes from workers
  std::atomic<size_t> fed_bytes_ = 0;
  std::atomic<size_t> fed_values_ = 0;
  std::atomic<bool> has_lost_rows_ = false;
  bool is_closed_ = false;
};

}  // namespace pgp::engine
