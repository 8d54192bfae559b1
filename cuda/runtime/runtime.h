// Starting and stopping the GPU. This header is plain C++ and serves builds without CUDA too.
// Call these on the backend's own thread.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/exec/call.h"

namespace pgp::gpu {

// Guard uses of the processors' factories with `if constexpr`, so that a CPU-only build links.
#ifdef PGP_WITH_CUDA
inline constexpr bool kBuilt = true;
#else
inline constexpr bool kBuilt = false;
#endif

enum class State { kStopped, kStarting, kReady, kUnusable };

struct DeviceInfo {
  int ordinal = 0;
  std::string name;
  int major = 0;
  int minor = 0;
  size_t total_bytes = 0;
  size_t free_bytes = 0;
};

State state();
// The device that was last asked to start.
int ordinal();

// If the GPU is stopped, starts it on a helper thread and returns at once.
void begin_start(int ordinal);
// Starts the GPU and waits for it. Throws 55000 if it is unusable.
void start(Call& call, int ordinal);
// Makes gpu_memory() allow `bytes`; 0 is half of what was free at the start.
void set_memory_limit(size_t bytes);
// Waits for all queued work. If a fault has destroyed the context, the GPU becomes unusable.
void settle() noexcept;
// Frees all that the process holds on the GPU. No DeviceBuffer may be alive.
void stop() noexcept;
// Waits for the helper thread and for queued work. The driver frees the rest.
void prepare_for_exit() noexcept;

std::vector<DeviceInfo> list_devices(Call& call);

}  // namespace pgp::gpu
