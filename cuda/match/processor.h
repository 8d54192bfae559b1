// This header is plain C++. Guard its use with `if constexpr (gpu::kBuilt)`.
#pragma once

#include "core/match/processor.h"

namespace pgp::gpu {

// `kernel` is used wherever it can do the problem.
std::unique_ptr<match::Processor> make_match_processor(Call& call,
                                                       match::Kernel kernel = match::Kernel::kAuto);

}  // namespace pgp::gpu
