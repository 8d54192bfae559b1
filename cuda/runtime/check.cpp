#include "cuda/runtime/check.h"

#include "core/base/error.h"
#include "core/base/faults.h"
#include "cuda/runtime/probe.h"

namespace pgp::gpu {

void check(cudaError_t status, const char* action) {
  if (fault_strikes(Fault::kGpuTrap)) launch_trap();
  if (fault_strikes(Fault::kGpuCall)) status = cudaErrorUnknown;
  if (status == cudaSuccess) return;
  // Otherwise the next launch would report this error again.
  cudaGetLastError();
  const std::string detail = concat("CUDA reported: ", cudaGetErrorString(status), ".");
  if (status == cudaErrorMemoryAllocation) {
    throw Error(ErrorCode::kOutOfGpuMemory, concat("the GPU ran out of memory while ", action),
                "Lower pg_patterns.gpu_memory_limit to what is free, or set pg_patterns.device "
                "to auto.",
                detail);
  }
  throw Error(ErrorCode::kGpuFailed, concat("the GPU failed while ", action),
              "Set pg_patterns.device to auto or cpu to carry on without it.", detail);
}

}  // namespace pgp::gpu
