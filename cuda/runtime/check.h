// The one place where CUDA's errors become ours. Every CUDA and CUB call goes through check().
#pragma once

#include <cuda_runtime_api.h>

namespace pgp::gpu {

// Throws 53200 if the GPU is full and 58000 for any other error. `action` completes "while ...".
void check(cudaError_t status, const char* action);

}  // namespace pgp::gpu
