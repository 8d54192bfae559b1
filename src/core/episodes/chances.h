// The chance that an event follows an arbitrary moment of a sequence within a given wait.
//
// Each row of the event covers the moments from which it is that far away. Rows cover equally much,
// but none more than the distance from the row before. With those distances sorted and summed, the
// cover for any wait is one search.
#pragma once

#include "core/episodes/rule_measures.h"

namespace pgp::episodes {

class Chances {
 public:
  Chances(Call& call, const Timeline& timeline, Code event, uint64_t min_gap, TimeAxis axis);

  // How many moments the event follows after a wait from min_gap to `longest`. Its rows in their
  // sequence are [first, last) of Timeline::rows_of().
  uint64_t covered(Row first, Row last, uint64_t longest) const;
  // How many moments a sequence has.
  double moments_of(Code sequence) const;

 private:
  const Timeline& timeline_;
  uint64_t unit_;      // the length of one moment
  uint64_t shortest_;  // wait
  // For each row of the event, in order of size within each sequence.
  Buffer<uint64_t> distances_;
  Buffer<uint64_t> sums_;  // of the sequence's distances up to this one
};

}  // namespace pgp::episodes
