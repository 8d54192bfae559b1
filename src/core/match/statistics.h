// The range, mean and deviation of each numeric feature.
#pragma once

#include <memory>

#include "core/data/derived.h"
#include "core/match/rows.h"
#include "core/memory/buffer.h"

namespace pgp::match {

// The statistics of the values that are not missing. Long double holds what would overflow or
// underflow a double.
struct ColumnStatistics {
  size_t count = 0;
  double lowest = kInfinity;
  double highest = -kInfinity;
  double mean = 0;
  long double deviation = 0;  // of the population

  long double range() const { return static_cast<long double>(highest) - lowest; }
};

struct TableStatistics : Derived {
  Buffer<ColumnStatistics> columns;

  size_t bytes(Place place) const override { return place == Place::kHost ? columns.bytes() : 0; }
};

// No bit of the result depends on the order of the rows or on the number of threads.
std::shared_ptr<TableStatistics> measure_columns(Call& call, const Rows& rows);

}  // namespace pgp::match
