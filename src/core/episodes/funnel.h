// How far each sequence gets through a pattern: funnel and sequence_occurrences.
#pragma once

#include "core/episodes/event_log.h"

namespace pgp::episodes {

// An event that may not lie strictly between the item `after` of a pattern and the next.
struct Exclusion {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 of a comparison for one
  auto operator<=>(const Exclusion&) const = default;

  uint32_t after;
  Code event;
};

struct FunnelRequest {
  Limits limits{};
  // Marked as in counting.h. Events that the log lacks are codes from its number of types up.
  Buffer<Code> pattern{};
  Buffer<Exclusion> without{};  // sorted
  size_t least_reached = 1;     // a sequence that matches fewer items is left out
};

struct Journey {
  Code sequence;
  uint32_t reached;  // the items of the longest beginning of the pattern that occurs
};

struct Journeys {
  Buffer<Journey> journeys;  // by sequence
  // For one journey after the other, the occurrence that is earliest in each of its items.
  Buffer<Row> rows;
};

// Takes time in proportion to the rows times the pattern's items, whatever the limits.
Journeys follow_funnel(Call& call, const EventLog& log, const FunnelRequest& request);

}  // namespace pgp::episodes
