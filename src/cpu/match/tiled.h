#pragma once

#include "core/match/ranking.h"

namespace pgp::cpu::matching {

// Quantizes both sides and compares them in tiles that fit the registers, as a matrix product does.
void compare_tiles(Call& call, std::span<const match::RowNumber> queries, match::Ranking& ranking);

}  // namespace pgp::cpu::matching
