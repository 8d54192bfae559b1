// What a search is asked.
#pragma once

#include "core/match/space.h"

namespace pgp::match {

inline constexpr size_t kEveryRow = SIZE_MAX;

struct Goal {
  size_t k = kEveryRow;
  double max_distance = kInfinity;
  bool exclude_self = false;
};

// The queries' ids and codes are in the table's terms: an id that no searched row has is any
// other number, and an unknown nominal value has its feature's cardinality as its code.
struct Problem {
  const Space& space;
  Rows table;
  Rows queries;
  Goal goal;
  // The input that keeps the table's copy on the GPU. Null for rows that are not resident.
  const Input* input = nullptr;
  // Whether some queries may be incomplete or all zeros, which not every metric can use.
  bool checks_queries = false;

  // The most neighbours that a query can have.
  size_t most_neighbours() const { return std::min(goal.k, table.count); }
};

}  // namespace pgp::match
