// The rows that may extend an occurrence, as both processors find them.
#pragma once

#include "core/base/bisect.h"
#include "core/episodes/counting.h"

namespace pgp::episodes {

// Limits on time, restated as limits on row numbers. From here on nothing needs the times, and
// nothing treats ties, contiguity or the ends of sequences as special cases.

// A reach is the same for all rows of a moment. No member decreases from one row to the next.
struct alignas(16) Reach {
  Row after;     // the next event of an occurrence may be at rows from here
  Row until;     // to just before here
  Row span_end;  // an occurrence that starts at this row ends before here
  Row sequence_begin;
};

// The rows [begin, end) of a log. The arrays are indexed by row.
struct LogRange {
  const Reach* reach;
  const Row* moment_begin;
  Row begin;
  Row end;
};

// The end of the moment that has `row`, if that is before `end`.
PGP_HOST_DEVICE inline Row end_of_moment(const Row* moment_begin, Row row, Row end) {
  return gallop(row + 1, end, [&](Row other) { return moment_begin[other] > row; });
}

// `known` is the reach of an earlier row of the same sequence, or zeros and the sequence's begin.
PGP_HOST_DEVICE inline Reach reach_of(Row row, const Reach& known, Row sequence_end,
                                      const int64_t* times, const Row* moment_begin,
                                      const Limits& limits) {
  const auto elapsed = [&](Row other) {
    return static_cast<uint64_t>(times[other]) - static_cast<uint64_t>(times[row]);
  };
  const Row next = end_of_moment(moment_begin, row, sequence_end);
  const auto first_beyond = [&](uint64_t limit, Row at_least) {
    if (limit == kNoLimit) return sequence_end;
    return gallop(greater(next, at_least), sequence_end,
                  [&](Row other) { return elapsed(other) > limit; });
  };

  Reach reach = known;
  reach.after = limits.min_gap == 0 ? next : first_beyond(limits.min_gap - 1, known.after);
  reach.span_end = first_beyond(limits.max_span, known.span_end);
  if (limits.contiguous) {
    const bool goes_on = next < sequence_end && elapsed(next) <= limits.max_gap;
    reach.until = goes_on ? end_of_moment(moment_begin, next, sequence_end) : next;
  } else {
    reach.until = first_beyond(limits.max_gap, known.until);
  }
  return reach;
}

// Extending a prefix's occurrences, as both processors do it.
//
// A prefix has a list of the rows at which it ends, each with the latest start that leads there.
// Both increase along the list, so each entry is the best way to reach one window of rows, and the
// windows do not overlap. One sweep over them meets every occurrence of every extension, in order.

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
  kMinimalWindows    // of an unordered prefix, each from its very first row; see matcher.h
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
PGP_HOST_DEVICE inline Window window_beside(const Occurrence& occurrence, const LogRange& log) {
  return {occurrence.end + 1, end_of_moment(log.moment_begin, occurrence.end, log.end),
          occurrence.start, log.reach[occurrence.end].sequence_begin};
}

}  // namespace pgp::episodes
