#include "cuda/runtime/probe.h"

namespace pgp::gpu {
namespace {

__global__ void trap() { __trap(); }

}  // namespace

bool has_code_for_current_device() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, trap) == cudaSuccess;
}

void launch_trap() {
  trap<<<1, 1>>>();
  cudaDeviceSynchronize();
}

}  // namespace pgp::gpu
