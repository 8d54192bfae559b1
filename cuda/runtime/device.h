// The started GPU, which all calls share.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/exec/gpu_profile.h"
#include "cuda/runtime/staging.h"

namespace pgp::gpu {

// The streams of one call, and the pinned memory for its small copies.
struct CallStreams : Immovable {
  CallStreams(const Context& context, Priority priority);

  // Kernels, allocations and plain copies are ordered on this stream.
  Stream compute;
  // These two streams serve copies that overlap with kernels.
  Stream uploads;
  Stream downloads;
  Staging staging;
};

// Objects that are costly to make. Each is lent to one call at a time, and then waits for the next.
template <class T>
class Pool : Immovable {
 public:
  explicit Pool(size_t most = SIZE_MAX) : most_(most) {}

  // Returns null if `most` are lent already.
  template <class... Arguments>
  T* take(const Arguments&... arguments) {
    std::unique_lock lock(mutex_);
    for (Item& item : items_) {
      if (!std::exchange(item.is_lent, true)) return item.value.get();
    }
    if (items_.size() >= most_) return nullptr;
    lock.unlock();
    auto made = std::make_unique<T>(arguments...);
    lock.lock();
    return items_.emplace_back(Item{std::move(made), true}).value.get();
  }

  void give_back(const T* value) noexcept {
    const std::lock_guard lock(mutex_);
    for (Item& item : items_) item.is_lent = item.is_lent && item.value.get() != value;
  }

 private:
  struct Item {
    std::unique_ptr<T> value;
    bool is_lent;
  };

  size_t most_;
  std::mutex mutex_;
  std::vector<Item> items_;
};

// Any thread may use a Device. Every buffer on it shares its ownership, so the Device ends with the
// last of them.
class Device : Immovable {
 public:
  // Throws if the GPU is unusable, with the reason as the error's detail.
  explicit Device(int ordinal);
  ~Device();

  const Context& context() const { return context_; }
  const GpuProfile& profile() const { return profile_; }
  int multiprocessors() const { return properties_.multiProcessorCount; }
  // 90 for compute capability 9.0.
  int capability() const { return properties_.major * 10 + properties_.minor; }
  size_t free_bytes_at_start() const { return free_bytes_at_start_; }

  // Use the remaining methods only through a Lease and DeviceBuffer.
  CallStreams& take_streams(Priority priority);
  void give_back(const CallStreams& streams, Priority priority) noexcept;
  // Pinned memory for large copies. Returns null if other calls have all of them.
  Staging* take_large_staging();
  void give_back(const Staging& staging) noexcept { large_stagings_.give_back(&staging); }
  unsigned active_calls() const { return active_calls_; }
  // Whether short work has come lately, so that more is likely.
  bool expects_short_work() const;

  void* allocate(size_t bytes, const Stream& stream, MemoryBudget& budget);
  void deallocate(void* memory, size_t bytes, const Stream& stream, MemoryBudget& budget) noexcept;
  // Gives freed memory back to the driver, but for some scratch for the next calls.
  void trim(const MemoryBudget& budget) noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  Pool<CallStreams>& stream_pool(Priority priority) {
    return stream_pools_[static_cast<size_t>(priority)];
  }

  Context context_;
  cudaDeviceProp properties_{};
  GpuProfile profile_;
  size_t free_bytes_at_start_ = 0;
  std::array<Pool<CallStreams>, 2> stream_pools_{Pool<CallStreams>(), Pool<CallStreams>()};
  Pool<Staging> large_stagings_{4};
  std::atomic<unsigned> active_calls_ = 0;
  std::atomic<Clock::time_point> last_short_work_{};
  cudaMemPool_t pool_ = nullptr;
};

}  // namespace pgp::gpu
