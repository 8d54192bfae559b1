#include "cuda/runtime/device.h"

#include <algorithm>
#include <cstdint>

#include "core/base/faults.h"
#include "core/memory/memory_budget.h"
#include "cuda/runtime/check.h"

namespace pgp::gpu {

Device::Device(int ordinal) : ordinal_(ordinal) {
  check(cudaGetDeviceProperties(&properties_, ordinal), "reading its properties");
  size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes_at_start_, &total_bytes), "reading its free memory");

  cudaMemPoolProps pool_properties{};
  pool_properties.allocType = cudaMemAllocationTypePinned;
  pool_properties.location = {cudaMemLocationTypeDevice, ordinal};
  check(cudaMemPoolCreate(&pool_, &pool_properties), "creating a memory pool");
  // The pool keeps what is freed until settle() trims it, so that batches reuse their scratch.
  uint64_t keep_all = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &keep_all),
        "creating a memory pool");
}

Device::~Device() { cudaMemPoolDestroy(pool_); }

void* Device::allocate(size_t bytes) {
  gpu_memory().charge(bytes);
  void* memory = nullptr;
  try {
    if (fault_strikes(Fault::kGpuMemory)) check(cudaErrorMemoryAllocation, "allocating memory");
    cudaError_t status = cudaSuccess;
    // Other processes may have taken what the limit allows.
    do {
      status = cudaMallocFromPoolAsync(&memory, bytes, pool_, compute_);
    } while (status == cudaErrorMemoryAllocation && gpu_memory().give_up_one());
    check(status, "allocating memory");
    return memory;
  } catch (...) {
    deallocate(memory, bytes);
    throw;
  }
}

void Device::deallocate(void* memory, size_t bytes) noexcept {
  // The cache may give up a buffer on a thread that has not used CUDA yet.
  cudaSetDevice(ordinal_);
  if (memory != nullptr) cudaFreeAsync(memory, compute_);
  gpu_memory().refund(bytes);
}

void Device::trim() noexcept {
  constexpr size_t kKeptScratch = 256 * kMiB;
  cudaMemPoolTrimTo(pool_, std::min(gpu_memory().limit(), gpu_memory().used() + kKeptScratch));
}

}  // namespace pgp::gpu
