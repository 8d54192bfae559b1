// The loops that score the rows of an index's copy, in the best instruction set of this CPU.
#pragma once

#include "core/index/search.h"
#include "cpu/index/short_rows.h"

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

// A query's integers, in the order in which the kernels multiply them.
Buffer<int32_t> pair_up(const EncodedQuery& encoded);

// A bit for each row of the panel.
uint32_t passing_rows(const std::byte* panel, const Filter& filter);

// Adds the rows that pass each query's filter and score below its cutoff. The group has one query,
// or kGroupQueries.
void score_panels(const IndexCopy& copy, size_t first, size_t end, std::span<Scoring> group);

// Like score_panels(), for some rows of a form that is_integer_form(). The scores are the same.
void score_records(const ShortRows& rows, std::span<const Slot> slots, Scoring& own);

}  // namespace pgp::cpu::index
