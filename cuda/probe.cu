#include "cuda/probe.h"

namespace pgp::gpu {
namespace {

__global__ void probe() {}

}  // namespace

bool has_code_for_current_device() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, probe) == cudaSuccess;
}

}  // namespace pgp::gpu
