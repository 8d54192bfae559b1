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

template <class T>
PGP_HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
PGP_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

// Like bisect, in time logarithmic in the answer's distance from `low`.
template <class Holds>
PGP_HOST_DEVICE uint32_t gallop(uint32_t low, uint32_t high, const Holds& holds) {
  for (uint32_t step = 1; step <= high - low; step *= 2) {
    const uint32_t probe = low + step - 1;
    if (holds(probe)) return bisect(low, probe, holds);
    low = probe + 1;
    if (step >> 31 != 0) break;
  }
  return bisect(low, high, holds);
}

// Like bisect, in time logarithmic in the answer's distance from `high`.
template <class Holds>
PGP_HOST_DEVICE uint32_t gallop_back(uint32_t low, uint32_t high, const Holds& holds) {
  return high - gallop(0, high - low, [&](uint32_t back) { return !holds(high - 1 - back); });
}

}  // namespace pgp
