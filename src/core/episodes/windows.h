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
  kFirstOfStart,    // no step can be too long, so an earlier end is never worse
  kFirstOfSequence  // nor does the start matter
};

inline Keep keep_for(const Counting& counting) {
  if (counting.limits.bounds_steps()) return Keep::kAll;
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

}  // namespace pgp::episodes
