// The started GPU, as the processors see it.
#pragma once

#include <cuda_runtime_api.h>

#include "cuda/runtime/staging.h"
#include "cuda/runtime/stream.h"

namespace pgp::gpu {

class Device : Immovable {
 public:
  // The device must be current on this thread.
  explicit Device(int ordinal);
  ~Device();

  int ordinal() const { return ordinal_; }
  const cudaDeviceProp& properties() const { return properties_; }
  int multiprocessors() const { return properties_.multiProcessorCount; }
  // 90 for compute capability 9.0.
  int capability() const { return properties_.major * 10 + properties_.minor; }
  size_t free_bytes_at_start() const { return free_bytes_at_start_; }

  // Kernels, allocations and plain copies are ordered on this stream.
  const Stream& compute() const { return compute_; }
  // For copies that overlap with kernels; see SliceRing.
  const Stream& uploads() const { return uploads_; }
  const Stream& downloads() const { return downloads_; }
  Staging& staging() { return staging_; }

  // Use these through DeviceBuffer.
  void* allocate(size_t bytes);
  void deallocate(void* memory, size_t bytes) noexcept;
  // Gives freed memory back to the driver, but for some scratch for the next call.
  void trim() noexcept;

 private:
  int ordinal_;
  cudaDeviceProp properties_{};
  size_t free_bytes_at_start_ = 0;
  Stream compute_;
  Stream uploads_;
  Stream downloads_;
  Staging staging_;
  cudaMemPool_t pool_ = nullptr;
};

// Valid while state() is kReady.
Device& device();
MemoryBudget& host_memory();
MemoryBudget& gpu_memory();

}  // namespace pgp::gpu
