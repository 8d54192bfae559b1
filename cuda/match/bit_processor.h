#pragma once

#include "core/match/processor.h"
#include "cuda/common/families.h"

namespace pgp::gpu::match {

// For problems of packed rows.
std::unique_ptr<Processor> make_bit_processor(Call& call, Kernel wanted);

}  // namespace pgp::gpu::match
