// Limits on time, restated as limits on row numbers. From here on nothing needs the times, and
// nothing treats ties, contiguity or the ends of sequences as special cases.
#pragma once

#include "core/episodes/gallop.h"

namespace pgp::episodes {

// A reach is the same for all rows of a moment. No member decreases from one row to the next.
struct alignas(16) Reach {
  Row after;     // the next event of an occurrence may be at rows from here
  Row until;     // to just before here
  Row span_end;  // an occurrence that starts at this row ends before here
  Row sequence_begin;
};

// The rows [begin, end) of a log. The arrays are indexed by row.
struct Stretch {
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

}  // namespace pgp::episodes
