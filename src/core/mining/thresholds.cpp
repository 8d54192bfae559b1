#include "core/mining/thresholds.h"

#include <algorithm>

namespace pgp {

uint64_t Thresholds::least_count(uint64_t n) const {
  uint64_t count = 1;
  if (min_support && n > 0) {
    // The product may round either way, so the division has the last word: 7 of 100 passes 0.07.
    const auto total = static_cast<double>(n);
    count = std::max<uint64_t>(static_cast<uint64_t>(*min_support * total), 2) - 1;
    while (static_cast<double>(count) / total < *min_support) ++count;
  }
  return std::max(count, min_count.value_or(1));
}

}  // namespace pgp
