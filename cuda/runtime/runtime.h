// Starting and stopping the GPU. This header is plain C++ and serves builds without CUDA too.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/exec/call.h"

namespace pgp::gpu {

// kUnusable is a start that failed, and kLost a context that a fault has destroyed.
enum class State { kStopped, kStarting, kReady, kUnusable, kLost };

struct DeviceInfo {
  int ordinal = 0;
  std::string name;
  int major = 0;
  int minor = 0;
  size_t total_bytes = 0;
  size_t free_bytes = 0;
};

class Device;

// Drives one GPU, whose number every start must name. Any thread may use a runtime.
class Runtime : Immovable {
 public:
  struct Status {
    State state = State::kStopped;
    int ordinal = 0;  // of the GPU that was last asked to start
    GpuProfile profile{};
    size_t free_bytes_at_start = 0;
  };

  ~Runtime() { stop(); }

  Status status() const;

  // If the GPU is stopped, starts it in the background and returns at once.
  void begin_start(int ordinal);
  // Starts the GPU, waits for it and gives the call its lease. Throws 55000 if it is unusable.
  void start(Call& call, int ordinal);
  // Lets go of the GPU. Its context ends with the last lease or buffer.
  void stop() noexcept;
  // A call gives freed memory back to the driver when it ends. This does so between calls.
  void trim_if_idle(const MemoryBudget& budget) noexcept;

  std::vector<DeviceInfo> list_devices(Call& call);

 private:
  using Lock = std::unique_lock<std::mutex>;

  // These four methods need the mutex.
  State state() const;
  void start_if_stopped(int ordinal);
  bool give_to_helper(std::function<void()> job);
  void wait_for_helper(Call& call, Lock& lock);

  void open_device(int ordinal);
  Lock join_helper();

  mutable std::mutex mutex_;
  Status status_;
  std::shared_ptr<Device> device_;
  std::string why_unusable_;
  // CUDA's first calls take up to a second and create threads. They run on this thread, which has
  // all signals blocked and leaves the call free to read rows or to be cancelled.
  std::thread helper_;
  bool helper_is_busy_ = false;
  std::condition_variable helper_done_;
};

}  // namespace pgp::gpu
