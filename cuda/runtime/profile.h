#pragma once

#include "core/exec/gpu_profile.h"
#include "cuda/runtime/context.h"

namespace pgp::gpu {

// The peak rates follow from the GPU's attributes. The link and the launches are timed, which takes
// a few milliseconds.
GpuProfile profile_of(const Context& context, int ordinal);

}  // namespace pgp::gpu
