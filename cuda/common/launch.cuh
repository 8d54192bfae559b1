// Launching kernels and CUB's algorithms on a call's compute stream.
#pragma once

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

// A grid of as many blocks as can run at once, if there is work for them.
template <class Kernel>
Grid resident_grid(Call& call, Kernel kernel, size_t blocks, unsigned threads,
                   size_t shared_bytes = 0) {
  int each = 0;
  lease_of(call).context().run("sizing a grid", [&] {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, static_cast<int>(threads),
                                                         shared_bytes);
  });
  const size_t resident =
      static_cast<size_t>(std::max(each, 1)) * device_of(call).multiprocessors();
  return {dim3(static_cast<unsigned>(std::min(blocks, resident))), dim3(threads), shared_bytes};
}

__device__ inline size_t global_thread() { return size_t{blockIdx.x} * blockDim.x + threadIdx.x; }

// A kernel cannot be cancelled, so queue no more than about 50 ms of work between two waits.
template <class... Parameters, class... Arguments>
void launch(Call& call, void (*kernel)(Parameters...), const Grid& grid,
            const Arguments&... arguments) {
  if (grid.blocks.x == 0 || grid.blocks.y == 0 || grid.blocks.z == 0) return;
  // All calls share a kernel's attributes, so a kernel that needs this much shared memory must
  // always ask for the same amount.
  if (grid.shared_bytes > 32 * kKiB) {
    lease_of(call).context().run("preparing a kernel", [&] {
      return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  static_cast<int>(grid.shared_bytes));
    });
  }
  cudaLaunchConfig_t config{};
  config.gridDim = grid.blocks;
  config.blockDim = grid.threads;
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = lease_of(call).compute();
  lease_of(call).context().run("launching a kernel",
                               [&] { return cudaLaunchKernelEx(&config, kernel, arguments...); });
}

// Calls algorithm(scratch, scratch_bytes, stream) twice, as CUB's device-wide functions expect.
template <class Algorithm>
void run_cub(Call& call, const Algorithm& algorithm) {
  const Context& context = lease_of(call).context();
  const cudaStream_t stream = lease_of(call).compute();
  size_t bytes = 0;
  context.run("sizing scratch memory", [&] { return algorithm(nullptr, bytes, stream); });
  const DeviceBuffer<std::byte> scratch(call, bytes + 1);
  context.run("launching a kernel", [&] { return algorithm(scratch.data(), bytes, stream); });
}

}  // namespace pgp::gpu
