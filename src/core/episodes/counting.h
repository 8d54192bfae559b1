// What counts as an occurrence of an episode, and how occurrences are counted.
#pragma once

#include <cstdint>
#include <span>

#include "core/base/basics.h"

namespace pgp::episodes {

// A row's position in the sorted log. Rows equal in sequence, time and tiebreak form a moment.
using Row = uint32_t;
inline constexpr Row kNoRow = UINT32_MAX;

inline constexpr uint64_t kNoLimit = UINT64_MAX;

// The limits are in the unit of the log's times, and all are inclusive.
struct Limits {
  uint64_t max_span = kNoLimit;
  uint64_t min_gap = 0;
  uint64_t max_gap = kNoLimit;
  bool contiguous = false;

  // Whether a step can be too long, so that leaving out an event may break an occurrence.
  PGP_HOST_DEVICE bool bounds_steps() const { return max_gap != kNoLimit || contiguous; }
};

enum class Frequency { kNonOverlapped, kMinimal, kSequences };

struct Counting {
  Limits limits{};
  Frequency frequency = Frequency::kNonOverlapped;
  bool ordered = true;

  // Whether an episode's count is at most that of every part of it. For its prefixes and its
  // suffixes that is always so.
  bool parts_bound_the_count() const {
    return !limits.bounds_steps() && frequency != Frequency::kMinimal;
  }
};

struct Tally {
  Row count = 0;
  Row sequences = 0;

  bool operator==(const Tally&) const = default;
};

// Of the rows at which an episode's prefix ends, how many go on to the whole episode.
struct Continuation {
  Row continued = 0;
  Row prefix_ends = 0;
};

// Sequential patterns as episodes. A pattern's items are listed step by step, sorted within each,
// and all but a step's first are marked as joining the item before. So a pattern grows in two ways,
// by a later event or by a simultaneous one, and an episode is a pattern without such marks.

inline constexpr Code kJoins = Code{1} << 31;

PGP_HOST_DEVICE constexpr bool joins(Code code) { return code >= kJoins; }
PGP_HOST_DEVICE constexpr Code event_of(Code code) { return code & ~kJoins; }

// Whether each item that joins a step comes after a lesser one. kNoCode may stand anywhere.
inline bool has_sorted_steps(std::span<const Code> pattern) {
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (!joins(pattern[i]) || pattern[i] == kNoCode) continue;
    if (i == 0 || event_of(pattern[i - 1]) >= event_of(pattern[i])) return false;
  }
  return true;
}

}  // namespace pgp::episodes
