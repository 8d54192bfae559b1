// Scores a run of panels for a few queries.
#pragma once

#include "core/index/search.h"
#include "cpu/families.h"

namespace pgp::cpu::index {

// The queries that share the unpacking of a panel's bytes.
inline constexpr size_t kGroupQueries = 4;

struct Scoring {
  const Query* query;
  const int32_t* pairs;  // from pair_up()
  float cutoff;
  Scored* passed;  // large enough for every row of the run
  size_t count = 0;
};

// A query's integers, in the order in which the kernel multiplies them.
Buffer<int32_t> pair_up(const EncodedQuery& encoded);

// Adds the rows that pass each query's filter and score below its cutoff. The group has one query,
// or kGroupQueries.
void score_panels(const IndexCopy& copy, size_t first, size_t end, std::span<Scoring> group);

}  // namespace pgp::cpu::index
