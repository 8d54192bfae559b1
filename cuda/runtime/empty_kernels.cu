#include "cuda/runtime/context.h"

namespace pgp::gpu {
namespace {

__global__ void do_nothing() {}
__global__ void trap() { __trap(); }

}  // namespace

cudaError_t launch_empty_kernel(cudaStream_t stream) {
  do_nothing<<<1, 1, 0, stream>>>();
  return cudaGetLastError();
}

cudaError_t run_trap() {
  trap<<<1, 1>>>();
  return cudaDeviceSynchronize();
}

}  // namespace pgp::gpu
