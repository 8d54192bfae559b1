#pragma once

#include "core/match/ranking.h"
#include "cpu/families.h"

namespace pgp::cpu::match {

// Quantizes both sides and compares them in tiles that fit the registers, as a matrix product does.
void compare_tiles(Call& call, std::span<const RowNumber> queries, Ranking& ranking);

}  // namespace pgp::cpu::match
