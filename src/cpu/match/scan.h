#pragma once

#include "core/match/ranking.h"
#include "cpu/families.h"

namespace pgp::cpu::match {

// Writes those of the rows from `begin` to `end` that may be within `radius` of a ScanQuery, and
// returns their number.
size_t scan_rows(Metric metric, const Rows& table, size_t begin, size_t end, const void* query,
                 double radius, RowNumber* passed);

// Reads the stored rows as they are, once for all of a few queries.
void scan(Call& call, std::span<const RowNumber> queries, Ranking& ranking);

}  // namespace pgp::cpu::match
