// A decoded event log, and the view of it that one call counts in.
#pragma once

#include <memory>
#include <string>

#include "core/data/input.h"
#include "core/data/time.h"
#include "core/episodes/matcher.h"
#include "core/episodes/timeline.h"

namespace pgp::episodes {

class EventLog : public Input {
 public:
  // `rests` are those of rests_of().
  explicit EventLog(Timeline timeline, Buffer<uint64_t> rests = {})
      : timeline_(std::move(timeline)), rests_(std::move(rests)) {}

  const Timeline& timeline() const { return timeline_; }
  Time time(Row row) const { return {timeline_.times[row], rests_.empty() ? 0 : rests_[row]}; }
  size_t bytes() const override { return timeline_.bytes() + rests_.bytes(); }

  // What a count is a share of.
  uint64_t population(Frequency frequency) const {
    return frequency == Frequency::kSequences ? timeline_.sequences() : timeline_.rows();
  }

 private:
  Timeline timeline_;
  Buffer<uint64_t> rests_;
};

// Writes the reach of the rows [begin, end), from `out` on.
void fill_reach(const Timeline& timeline, const Limits& limits, Row begin, Row end, Reach* out);

// An episode has the same counts as its reverse has in the reversed log.
enum class Direction { kForward, kReversed };

// A log in one direction, under one way of counting. Use a view only on the call's own thread.
class LogView {
 public:
  LogView(Call& call, const EventLog& log, const Counting& counting,
          Direction direction = Direction::kForward);

  const EventLog& log() const { return log_; }
  const Timeline& timeline() const { return *timeline_; }
  const Counting& counting() const { return counting_; }

  // All rows, with their reach in host memory.
  LogRange log_range(Call& call) const;
  bool has_log_range() const;
  // About how many rows may follow a row directly.
  double typical_window() const { return typical_window_; }

  // The keys in the DerivedStore of what is derived from the timeline, and from the timeline and
  // the limits.
  std::string timeline_variant() const;
  std::string limits_variant() const;

 private:
  struct Reversed;
  struct Reaches;

  const EventLog& log_;
  Counting counting_;
  std::shared_ptr<Reversed> reversed_;
  const Timeline* timeline_;
  mutable std::shared_ptr<Reaches> reaches_;
  double typical_window_;
};

}  // namespace pgp::episodes
