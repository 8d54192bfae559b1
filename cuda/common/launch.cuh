// Launching kernels and CUB's algorithms on the compute stream.
#pragma once

#include <utility>

#include "cuda/runtime/check.h"
#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu {

inline constexpr unsigned kWarpSize = 32;
inline constexpr unsigned kFullWarp = 0xffffffffU;

struct Grid {
  dim3 blocks;
  dim3 threads;
  size_t shared_bytes = 0;
};

// One thread for each of `count` elements.
inline Grid grid_for(size_t count, unsigned threads = 256) {
  return {dim3(static_cast<unsigned>(ceil_div(count, threads))), dim3(threads)};
}

__device__ inline size_t global_thread() { return size_t{blockIdx.x} * blockDim.x + threadIdx.x; }

// A kernel cannot be cancelled, so queue no more than about 50 ms of work between two waits.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Grid& grid, Arguments&&... arguments) {
  if (grid.blocks.x == 0 || grid.blocks.y == 0 || grid.blocks.z == 0) return;
  if (grid.shared_bytes > 32 * kKiB) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(grid.shared_bytes)),
          "reserving shared memory");
  }
  cudaLaunchConfig_t config{};
  config.gridDim = grid.blocks;
  config.blockDim = grid.threads;
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = device().compute();
  check(cudaLaunchKernelEx(&config, kernel, std::forward<Arguments>(arguments)...),
        "launching a kernel");
}

// Calls algorithm(scratch, scratch_bytes, stream) twice, as CUB's device-wide functions expect.
template <class Algorithm>
void run_cub(const Algorithm& algorithm) {
  const cudaStream_t stream = device().compute();
  size_t bytes = 0;
  check(algorithm(nullptr, bytes, stream), "sizing scratch memory");
  const DeviceBuffer<std::byte> scratch(bytes + 1);
  check(algorithm(static_cast<void*>(scratch.data()), bytes, stream), "launching a kernel");
}

}  // namespace pgp::gpu
