// The started GPU, which all calls share.
#pragma once

#include <array>
#include <cassert>
#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "core/exec/call.h"
#include "cuda/runtime/context.h"

namespace pgp::gpu {

// Copies between ordinary host memory and the GPU.

class PinnedMemory : Immovable {
 public:
  PinnedMemory(const Context& context, size_t bytes);
  ~PinnedMemory();

  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  const Context& context_;
  void* data_ = nullptr;
};

// A small ring of pinned buffers. Pinning costs a millisecond for each MiB, and a copy from memory
// that is not pinned is ten times slower, so everything passes through such a ring. One call at a
// time uses each.
class Staging : Immovable {
 public:
  Staging(const Context& context, size_t slot_bytes);

  size_t bytes() const { return kSlots * slot_bytes_; }

  // Queues the copy on `stream`, and returns as soon as `from` may be changed.
  void upload(Call& call, void* to, const void* from, size_t bytes, const Stream& stream);
  // Copies after the work queued on `stream`, and returns when the bytes have arrived.
  void download(Call& call, void* to, const void* from, size_t bytes, const Stream& stream);

 private:
  static constexpr size_t kSlots = 4;

  // Waits until the GPU is done with the oldest slot, and returns its number.
  size_t take_slot(Call& call);
  std::byte* memory_of(size_t slot) const { return pinned_.data() + slot * slot_bytes_; }

  const Context& context_;
  size_t slot_bytes_;
  PinnedMemory pinned_;
  std::array<Event, kSlots> copied_;
  size_t next_slot_ = 0;
};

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

// One call's part of the GPU. GPU code reaches everything through lease_of(call).

// A lease borrows streams when the call first queues work, and gives them back when the call ends.
class Lease : public GpuLease {
 public:
  Lease(Call& call, std::shared_ptr<Device> device) : call_(call), device_(std::move(device)) {}
  ~Lease() override;

  const std::shared_ptr<Device>& device() const { return device_; }
  const Context& context() const { return device_->context(); }

  // The priority cannot change once work has been queued.
  void set_priority(Priority priority) {
    if (streams_ == nullptr) priority_ = priority;
  }

  const Stream& compute() { return streams().compute; }
  const Stream& uploads() { return streams().uploads; }
  const Stream& downloads() { return streams().downloads; }

  // Copies through pinned memory; see Staging for when each returns.
  void upload(void* to, const void* from, size_t bytes, const Stream& stream) {
    staging_for(bytes).upload(call_, to, from, bytes, stream);
  }
  void download(void* to, const void* from, size_t bytes, const Stream& stream) {
    staging_for(bytes).download(call_, to, from, bytes, stream);
  }

 private:
  CallStreams& streams();
  Staging& staging_for(size_t bytes);

  Call& call_;
  std::shared_ptr<Device> device_;
  Priority priority_ = Priority::kLongWork;
  CallStreams* streams_ = nullptr;
  Staging* large_staging_ = nullptr;
};

inline Lease& lease_of(Call& call) {
  assert(call.gpu_lease() != nullptr);
  return static_cast<Lease&>(*call.gpu_lease());
}

inline const Device& device_of(Call& call) { return *lease_of(call).device(); }

// Keeps the queue of launches short enough for a prompt cancel.
class Pacer {
 public:
  // The seconds that one launch should take at most.
  static constexpr double kLongestLaunch = 0.006;

  explicit Pacer(Call& call)
      : call_(call), marks_{Event(lease_of(call).context()), Event(lease_of(call).context())} {}

  // Call note() after each launch, with the time that the launch is expected to take.
  void note(double seconds) {
    queued_ += seconds;
    if (queued_ < kLongestLaunch) return;
    queued_ = 0;
    marks_[next_].wait(call_);
    marks_[next_].record(lease_of(call_).compute());
    next_ = (next_ + 1) % marks_.size();
  }

  // Calls launch_range(begin, end) over `count` items of `seconds` each, in launches that are short
  // enough. Every launch but the last has a multiple of `multiple` items.
  template <class Launch>
  void in_launches(size_t count, double seconds, size_t multiple, const Launch& launch_range) {
    const size_t step = round_up(static_cast<size_t>(kLongestLaunch / seconds) + 1, multiple);
    for (size_t begin = 0; begin < count; begin += step) {
      const size_t end = std::min(count, begin + step);
      launch_range(begin, end);
      note(seconds * static_cast<double>(end - begin));
    }
  }

 private:
  Call& call_;
  std::array<Event, 2> marks_;
  size_t next_ = 0;
  double queued_ = 0;
};

}  // namespace pgp::gpu
