#pragma once

#include "core/base/basics.h"

namespace pgp {

// The first position in [low, high) at which a condition holds, or `high` if there is none. The
// condition must hold at every later position too.
template <class Index, class Holds>
PGP_HOST_DEVICE Index bisect(Index low, Index high, const Holds& holds) {
  while (low < high) {
    const Index middle = low + (high - low) / 2;
    const bool found = holds(middle);
    high = found ? middle : high;
    low = found ? low : middle + 1;
  }
  return low;
}

}  // namespace pgp
