// A query as the scan kernels want it, in the precision of the table.
#pragma once

#include <span>

#include "core/match/problem.h"

namespace pgp::match {

// An interval that holds an exact distance.
template <class T>
struct Bounds {
  T lower;
  T upper;
};

// One query is a run of numbers: these constants, its values and their logarithms, each padded with
// zeros to whole vectors.
template <class T>
struct ScanQuery {
  static constexpr size_t kAlignment = 16;

  struct Constants {
    T error;      // of a sum over the row, relative to its terms' sizes; NaN if nothing can be said
    T underflow;  // what underflow can take from such a sum
    T smoothing;
    T negative_entropy;
    T log_width;
  };

  const T* start;
  uint32_t width;

  PGP_HOST_DEVICE static size_t size_for(size_t count) {
    return kAlignment + 2 * round_up(count, kAlignment);
  }
  PGP_HOST_DEVICE Constants constants() const {
    return {start[0], start[1], start[2], start[3], start[4]};
  }
  PGP_HOST_DEVICE const T* values() const { return start + kAlignment; }
  PGP_HOST_DEVICE const T* logarithms() const { return values() + round_up(width, kAlignment); }
};

// Makes one run of numbers for each of `queries`.
template <class T>
Buffer<T> make_scan_queries(const Problem& problem, std::span<const RowNumber> queries);

}  // namespace pgp::match
