// Counting itemsets on threads and SIMD.
#pragma once

#include <memory>

#include "core/itemsets/engine.h"

namespace pgp::cpu {

// The best that this processor runs.
itemsets::BitKernels bit_kernels();

std::unique_ptr<itemsets::Engine> make_itemset_engine(Call& call);

}  // namespace pgp::cpu
