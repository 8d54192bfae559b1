// Feeds: rows that parallel workers decode and send straight to their leader's draft.
//
// Only the leader can number ids, items and labels for the whole input. So each worker lists the
// values that it meets, and its rows hold places in those lists. After the read the leader numbers
// the lists, which are far shorter than the rows.
#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>

#include "core/exec/fresh_memory.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

// Values of one column, which only a backend understands.
struct FedValues {
  size_t bytes() const { return words.size() * sizeof(uint64_t) + images.size(); }

  Buffer<uint64_t> words;  // each value, or the length of its image
  Buffer<char> images;
};

// What comes with every slice of a worker's rows.
struct FeedHead {
  uint64_t ticket = 0;
  uint32_t worker = 0;
  uint64_t rows = 0;
  std::vector<FedValues> new_values{};  // for each listed column
};

struct CloseFeed {
  struct Result {
    uint64_t rows = 0;  // fewer than were sent, if any were lost
    std::vector<FedValues> values;
  };

  Result run(Task& task) const;
};

// Makes the fed rows part of the draft, as if the leader had appended them.
struct NumberFeed {
  void run(Task& task) const;

  std::vector<Buffer<Code>> numbers;  // for each value that CloseFeed gave
};

// The leader's numbers for the places in one worker's list.
class FedNumbers {
 public:
  explicit FedNumbers(std::span<const Code> numbers) : numbers_(numbers) {}

  Code operator[](size_t place) const {
    require(place < numbers_.size());
    return numbers_[place];
  }

 private:
  std::span<const Code> numbers_;
};

// Each worker has a lane of its own, so that none waits for another.
class Feed : public Draft {
 public:
  // What a lane keeps of the rows.
  struct Rows {
    virtual ~Rows() = default;
  };

  struct Lane {
    std::mutex mutex;
    std::unique_ptr<Rows> rows;
    uint64_t count = 0;
    std::vector<FedValues> values;
    std::vector<size_t> value_counts;
    std::vector<FedNumbers> numbers;  // for take_in()
  };

  // Opens the task's draft for about `allowance` bytes, and returns the workers' ticket.
  template <class Own>
  static uint64_t open(Task& task, size_t columns, size_t allowance) {
    const std::shared_ptr<Feed> feed = task.draft<Own>();
    feed->prepare(columns, allowance);
    return task.runner().drafts.add(feed);
  }

  // On any thread. append(draft, the lane's rows) returns the bytes that it has added. Returns
  // whether more rows are welcome. Once the feed has closed, these are lost.
  template <class Own, class Append>
  static bool add(Session& session, const FeedHead& head, const Append& append) {
    const auto own = std::dynamic_pointer_cast<Own>(session.runner().drafts.find(head.ticket));
    return own && own->add_to_lane(head, [&](Lane& lane) {
      if (!lane.rows) lane.rows = std::make_unique<typename Own::LaneRows>();
      return append(*own, static_cast<typename Own::LaneRows&>(*lane.rows));
    });
  }

  void close() override;
  CloseFeed::Result close_and_list(Call& call);
  void number(Call& call, std::span<const Buffer<Code>> numbers);

 protected:
  // `numbers` has those of all lanes.
  virtual void take_in(Call& call, std::span<Lane* const> lanes,
                       std::span<const Buffer<Code>> numbers) = 0;

  // The leader then finds rows missing, and reads them again without a feed.
  void spoil() { is_spoiled_ = true; }
  bool is_spoiled() const { return is_spoiled_; }
  bool was_opened() const { return allowance_ > 0; }
  size_t allowance() const { return allowance_; }

  const std::shared_ptr<MemoryBudget> budget = BudgetScope::current();

 private:
  void prepare(size_t columns, size_t allowance);
  bool add_to_lane(const FeedHead& head, FunctionRef<size_t(Lane&)> append);

  std::shared_mutex adding_;  // shared by all that add
  std::mutex lanes_mutex_;
  std::map<uint32_t, Lane> lanes_;
  size_t columns_ = 0;
  std::atomic<size_t> allowance_ = 0;
  std::atomic<size_t> bytes_ = 0;
  std::atomic<bool> is_spoiled_ = false;
  bool is_closed_ = false;
};

// Appends convert(element, lane) to `to`, for each element of that `array` of each lane's rows.
template <class T, class LaneRows, class Convert>
void append_lanes(Call& call, Buffer<T>& to, std::span<Feed::Lane* const> lanes,
                  Buffer<T> LaneRows::*array, const Convert& convert) {
  struct Piece {
    std::span<const T> from;
    const Feed::Lane* lane;
    size_t place;
  };
  Buffer<Piece> pieces;
  size_t total = to.size();
  for (const Feed::Lane* lane : lanes) {
    for (std::span<const T> left = static_cast<const LaneRows&>(*lane->rows).*array; !left.empty();
         left = left.subspan(pieces.back().from.size())) {
      pieces.push_back({left.first(std::min(left.size(), size_t{1} << 16)), lane, total});
      total += pieces.back().from.size();
    }
  }
  to.resize(total);
  touch_on_threads(call, std::span(to));
  call.parallel_for(pieces.size(), [&](size_t index, unsigned) {
    const Piece piece = pieces[index];
    std::ranges::transform(piece.from, &to[piece.place],
                           [&](const T& element) { return convert(element, *piece.lane); });
  });
}

}  // namespace pgp::engine
