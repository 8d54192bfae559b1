#pragma once

#include "core/match/ranking.h"

namespace pgp::cpu::matching {

// Writes those of the rows from `begin` to `end` that may be within `radius` of a ScanQuery, and
// returns their number.
size_t scan_rows(match::Metric metric, const match::Rows& table, size_t begin, size_t end,
                 const void* query, double radius, match::RowNumber* passed);

// Reads the stored rows as they are, once for all of a few queries.
void scan(Call& call, std::span<const match::RowNumber> queries, match::Ranking& ranking);

}  // namespace pgp::cpu::matching
