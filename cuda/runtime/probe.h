// Kernels that compute nothing. Call these through a Context.
#pragma once

#include <cuda_runtime_api.h>

namespace pgp::gpu {

// Launches a kernel that does nothing. Fails with cudaErrorNoKernelImageForDevice if this build has
// no code for the GPU.
cudaError_t launch_empty_kernel(cudaStream_t stream);

// Runs a kernel that dies, for Fault::kGpuTrap.
cudaError_t run_trap();

}  // namespace pgp::gpu
