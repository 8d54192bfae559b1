// The baseline of a rule: the probability that its consequent follows an arbitrary instant of a
// sequence within a given wait.
#pragma once

#include "core/episodes/rule_measures.h"

namespace pgp::episodes {

// Each row of the event covers the instants from which it is at most that wait away. Rows cover
// equally much, but none more than the distance from the row before. With those distances sorted
// and summed, the cover for any wait takes one binary search.
class Chances {
 public:
  Chances(Call& call, const Timeline& timeline, Code event, uint64_t min_gap, TimeAxis axis);

  // How many instants the event follows after a wait from min_gap to `longest`. The event's rows in
  // that sequence are [first, last) of Timeline::rows_of().
  uint64_t covered(Row first, Row last, uint64_t longest) const;
  // How many instants a sequence has.
  double moments_of(Code sequence) const;

 private:
  const Timeline& timeline_;
  uint64_t unit_;      // the length of one instant
  uint64_t shortest_;  // wait
  // For each row of the event, in order of size within each sequence.
  Buffer<uint64_t> distances_;
  Buffer<uint64_t> sums_;  // of the sequence's distances up to this one
};

}  // namespace pgp::episodes
