// What searching an index costs beside the other ways to the same rows.
//
// The planner's own figures assume pages on a disk, and leave out the width of a vector and its
// TOAST. These are times on cached pages, converted at the rate at which a sequential scan runs.
#pragma once

#include <algorithm>

#include "core/exec/machine.h"
#include "pg/index/scan_control.h"

namespace pgp::pg {

inline double cost_of_microseconds(double time) { return time * 240 * cpu_operator_cost; }

// One pass over a copy, on the CPU. A stored number takes about four bytes, and one in the copy.
inline double pass_cost(double rows, double row_bytes) {
  constexpr double kRoundTrip = 60;
  const double bytes_per_microsecond = 1e4 * std::min(available_cores(), 10U);
  return cost_of_microseconds(kRoundTrip + rows * (16 + row_bytes / 4) / bytes_per_microsecond);
}

// Reading one candidate from the index's pages, and measuring it.
inline double candidate_cost(double row_bytes) {
  return cost_of_microseconds(1 + row_bytes / 1500);
}

// Reading and measuring one row in a walk over all of the index's pages.
inline double walk_cost(double row_bytes) { return cost_of_microseconds(0.1 + row_bytes / 1500); }

// Reading a page from the system's cache, for tables and indexes of so many pages in all.
inline double miss_cost(double pages) {
  return cost_of_microseconds(3) * std::max(1 - NBuffers / pages, 0.0);
}

// Fetching one row of a table by its tuple id.
inline double fetch_cost() { return cost_of_microseconds(1.2); }

// Computing one row's distance from the table's own value.
inline double distance_cost(double row_bytes) {
  constexpr double kLongestInline = 2000;
  return cost_of_microseconds(row_bytes / 8000 +
                              (row_bytes > kLongestInline ? 2 + row_bytes / 3000 : 0));
}

// A search that gives up has cost at most a third of the other way and under a millisecond, which
// the query's `scans` share. The rest of our promise, half and two milliseconds, is for wrong
// guesses. The other way is to find the rows that pass the filters, and to measure those.
inline Allowance allowance_beside(double finding, double measuring, double scans = 1) {
  return {finding + measuring, finding / 3 + cost_of_microseconds(750) / scans, measuring / 3};
}

}  // namespace pgp::pg
