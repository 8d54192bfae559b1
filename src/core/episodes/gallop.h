// Searches like bisect, for an answer that is likely to lie near one end.
#pragma once

#include "core/base/bisect.h"
#include "core/episodes/counting.h"

namespace pgp::episodes {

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
PGP_HOST_DEVICE Row gallop(Row low, Row high, const Holds& holds) {
  for (Row step = 1; step <= high - low; step *= 2) {
    const Row probe = low + step - 1;
    if (holds(probe)) return bisect(low, probe, holds);
    low = probe + 1;
    if (step >> 31 != 0) break;
  }
  return bisect(low, high, holds);
}

// Like bisect, in time logarithmic in the answer's distance from `high`.
template <class Holds>
PGP_HOST_DEVICE Row gallop_back(Row low, Row high, const Holds& holds) {
  return high - gallop(0, high - low, [&](Row back) { return !holds(high - 1 - back); });
}

}  // namespace pgp::episodes
