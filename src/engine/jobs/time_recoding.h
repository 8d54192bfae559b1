// What is known of the times of a log or of series only when the last has been read.
#pragma once

#include "engine/jobs/job.h"

namespace pgp::engine {

struct TimeRecoding {
  // From here on, the rest of a Time is this plus the number of a text that the backend lists.
  static constexpr uint64_t kListedRest = 1'000'000'000'000'000'000;

  int64_t steps(size_t row, int64_t as_read) const {
    return row < rows_in_millionths ? as_read / 1'000'000 : as_read;
  }
  uint64_t rest(uint64_t as_read) const {
    if (as_read < kListedRest) return as_read;
    require(as_read - kListedRest < rest_codes.size());
    return kListedRest + rest_codes[as_read - kListedRest];
  }

  // So many of the first rows count in millionths, though the step has since become a whole unit.
  size_t rows_in_millionths = 0;
  Buffer<Code> rest_codes{};  // for each number of a listed rest
};

}  // namespace pgp::engine
