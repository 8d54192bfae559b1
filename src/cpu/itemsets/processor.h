// Counting itemsets on threads and SIMD.
#pragma once

#include <memory>

#include "core/itemsets/processor.h"

namespace pgp::cpu {

// The best that this processor runs.
itemsets::BitKernels bit_kernels();

std::unique_ptr<itemsets::Processor> make_itemset_processor(Call& call);

}  // namespace pgp::cpu
