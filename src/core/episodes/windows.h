// Extending a prefix's occurrences, as both processors do it.
//
// A prefix has a list of the rows at which it ends, each with the latest start that leads there.
// Both increase along the list, so each entry is the best way to reach one window of rows, and the
// windows do not overlap. One sweep over them meets every occurrence of every extension, in order.
#pragma once

#include "core/episodes/reach.h"

namespace pgp::episodes {

struct alignas(8) Occurrence {
  Row start;  // the first row of the moment
  Row end;
};

struct alignas(16) Window {
  Row begin;
  Row end;
  Row start;  // of the occurrences that end in it
  Row sequence_begin;
};

// Which of a prefix's occurrences its extensions need.
enum class Keep {
  kAll,
  kFirstOfStart,     // no step can be too long, so an earlier end is never worse
  kFirstOfSequence,  // nor does the start matter
  kMinimalWindows    // of an unordered prefix, each from its very first row; see set_windows.h
};

// An event may join a step at any of its ends, and not only at the first.
inline Keep keep_for(const Counting& counting, bool has_joins) {
  if (counting.limits.bounds_steps() || has_joins) return Keep::kAll;
  const bool any_will_do =
      counting.frequency == Frequency::kSequences && counting.limits.max_span == kNoLimit;
  return any_will_do ? Keep::kFirstOfSequence : Keep::kFirstOfStart;
}

// The rows that may extend `occurrence`, before its successor's window is taken away.
PGP_HOST_DEVICE inline Window window_after(const Occurrence& occurrence, const Reach* reach) {
  const Reach last = reach[occurrence.end];
  return {last.after, lesser(last.until, reach[occurrence.start].span_end), occurrence.start,
          last.sequence_begin};
}

// The rows that may join the last step of `occurrence`. A moment's rows are in order of event.
PGP_HOST_DEVICE inline Window window_beside(const Occurrence& occurrence, const Stretch& log) {
  return {occurrence.end + 1, end_of_moment(log.moment_begin, occurrence.end, log.end),
          occurrence.start, log.reach[occurrence.end].sequence_begin};
}

}  // namespace pgp::episodes
