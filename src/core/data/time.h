// The time of a row in an event log or a series.
#pragma once

#include <cstdint>

namespace pgp {

struct Time {
  // All that the algorithms know of a time: a number of steps, each a millionth or more.
  int64_t steps = 0;
  // A code for the digits that rounding to a step took, or 0 for none. Results carry it back, so
  // that a time prints as its row has it.
  uint64_t rest = 0;
};

}  // namespace pgp
