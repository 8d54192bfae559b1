// This header is plain C++. Guard its use with `if constexpr (gpu::kBuilt)`.
#pragma once

#include "core/match/engine.h"

namespace pgp::gpu {

// `kernel` is used wherever it can do the problem.
std::unique_ptr<match::Engine> make_match_engine(Call& call,
                                                 match::Kernel kernel = match::Kernel::kAuto);

}  // namespace pgp::gpu
