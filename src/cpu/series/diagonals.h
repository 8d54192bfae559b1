// The matrix profile on threads.
#pragma once

#include "core/series/matrix.h"
#include "cpu/families.h"

namespace pgp::cpu::series {

// Each row's nearest column.
Buffer<Nearest> walk_diagonals(Call& call, const Join& join);

}  // namespace pgp::cpu::series
