#pragma once

#include "core/match/ranking.h"
#include "cpu/families.h"

namespace pgp::cpu::match {

// Compares many queries with packed rows, in tiles that fit the registers.
void compare_bit_tiles(Call& call, std::span<const RowNumber> queries, Ranking& ranking);

}  // namespace pgp::cpu::match
