// Counting itemsets on the GPU. This header is plain C++.
#pragma once

#include <memory>

#include "core/itemsets/processor.h"

namespace pgp::gpu {

enum class ItemsetKernel { kAuto, kTransactionWise, kCandidateWise, kTensor };

// A GPU that lacks the 1-bit tensor instruction takes kTensor as kAuto.
std::unique_ptr<itemsets::Processor> make_itemset_processor(Call& call, ItemsetKernel kernel);

}  // namespace pgp::gpu
