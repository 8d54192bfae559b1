// What episode mining asks of a device.
#pragma once

#include <optional>
#include <span>

#include "core/episodes/candidates.h"
#include "core/episodes/event_log.h"
#include "core/exec/processors.h"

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

}  // namespace pgp::episodes
