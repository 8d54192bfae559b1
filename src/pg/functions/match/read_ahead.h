// Guesses where a column's next values lie, and prefetches them.
#pragma once

#include <utility>

#include "core/base/prefetch.h"
#include "pg/base/api.h"

namespace pgp::pg {

// The rows of a page lie at equal distances, but run backwards, which hides them from the
// processor's own reading ahead.
class ReadAhead {
 public:
  void follow(Datum value) {
    const uintptr_t step = value - std::exchange(last_, value);
    if (-step < BLCKSZ) {
      row_bytes_ = -step;
    } else {
      pages_are_adjacent_ = step < 2 * uintptr_t{BLCKSZ};
    }
    prefetch_bytes(value - row_bytes_, row_bytes_);
    // One row ahead is too little to hide a trip to memory.
    if (pages_are_adjacent_) prefetch_bytes<Need::kLater>(value + BLCKSZ, row_bytes_);
  }

 private:
  Datum last_ = 0;
  size_t row_bytes_ = 0;
  bool pages_are_adjacent_ = false;
};

}  // namespace pgp::pg
