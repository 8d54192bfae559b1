// Counting a batch of candidates: what a processor does, how it cuts the log into slices, and which
// processor gets the batch.
#pragma once

#include <optional>
#include <span>

#include "core/episodes/candidates.h"
#include "core/episodes/event_log.h"
#include "core/episodes/matcher.h"
#include "core/episodes/timeline.h"
#include "core/exec/processors.h"
#include "core/mining/pattern_list.h"

namespace pgp::episodes {

class Processor : public ProcessorBase {
 public:
  // Gives one tally for each candidate. Unordered candidates have their events sorted.
  virtual void count(const LogView& view, const Candidates& candidates,
                     std::span<Tally> tallies) = 0;

  // Takes ordered candidates of two or more events. The GPU declines if it lacks the memory.
  virtual std::optional<Buffer<Continuation>> count_continuations(const LogView& view,
                                                                  const Candidates& candidates) = 0;

  // The last row of each counted occurrence of the one candidate, in order.
  virtual Buffer<Row> find_ends(const LogView& view, const Candidates& candidate) = 0;
};

// About how many occurrences a group's prefix has; 0 if it is empty.
inline double prefix_occurrences(const Timeline& timeline, const Candidates& candidates,
                                 const Candidates::Group& group) {
  size_t occurrences = group.prefix_size > 0 ? group.prefix_count : 0;
  for (const Code code : candidates.prefix(group)) {
    occurrences = std::min(occurrences, timeline.rows_of(event_of(code)).size());
  }
  return static_cast<double>(occurrences);
}

bool is_between_sequences(const Timeline& timeline, Row row);

// A processor counts the occurrences that lie wholly in a slice, and a matcher then follows the few
// that leave it. A slice prefers to end at the end of a sequence, and never divides a moment.
Row end_of_slice(const Timeline& timeline, Row begin, size_t most_rows);

// No occurrence of `size` events that starts from `begin` to before the returned row reaches `end`.
Row first_crossing_start(const LogRange& log, bool ordered, size_t size, Row begin, Row end);

class Counter {
 public:
  Counter(Call& call, Processors<Processor>& processors, LogView view)
      : call_(call), processors_(processors), view_(std::move(view)) {}

  const LogView& view() const { return view_; }

  Buffer<Tally> count(const Candidates& candidates);
  Buffer<Row> find_ends(std::span<const Code> episode);

  // These two methods take episodes in any order, repeated ones too, and answer in that order.
  Buffer<Tally> count(const PatternList& episodes);
  Buffer<Continuation> count_continuations(const PatternList& episodes);

 private:
  Cost cost_of(const Candidates& candidates) const;

  Call& call_;
  Processors<Processor>& processors_;
  LogView view_;
  bool gpu_has_lists_ = false;  // of the last batch, whose episodes are the next prefixes
};

}  // namespace pgp::episodes
