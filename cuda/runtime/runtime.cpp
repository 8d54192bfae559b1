#include "cuda/runtime/runtime.h"

#include <chrono>
#include <utility>

#include "core/exec/threads.h"
#include "cuda/runtime/device.h"

namespace pgp::gpu {
namespace {

[[noreturn]] void throw_no_gpu(const std::string& why) {
  throw Error(ErrorCode::kNoGpu, "no usable GPU", "Set pg_patterns.device to auto or cpu.", why);
}

void require_device(int ordinal) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    throw_no_gpu(
        concat("CUDA found no GPU with a suitable driver: ", cudaGetErrorString(status), "."));
  }
  if (ordinal >= count) {
    throw_no_gpu(concat("pg_patterns.cuda_device is ", ordinal, ", but the last GPU is number ",
                        count - 1, "."));
  }
}

// Free memory can only be read through a context, so one is made for each GPU but the started one.
std::vector<DeviceInfo> describe_devices(const Device* started, int started_ordinal) {
  std::vector<DeviceInfo> devices;
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) return devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    if (cudaGetDeviceProperties(&properties, ordinal) != cudaSuccess) continue;
    DeviceInfo& info = devices.emplace_back(DeviceInfo{
        ordinal, properties.name, properties.major, properties.minor, properties.totalGlobalMem});
    const auto read_memory = [&] { return cudaMemGetInfo(&info.free_bytes, &info.total_bytes); };
    if (started != nullptr && ordinal == started_ordinal) {
      started->context().try_run(read_memory);
      continue;
    }
    try {
      Context(ordinal).try_run(read_memory);
    } catch (const Error&) {
      // A GPU that refuses a context has nothing free for us.
    }
  }
  return devices;
}

}  // namespace

bool Runtime::give_to_helper(std::function<void()> job) {
  assert(!helper_is_busy_);
  if (helper_.joinable()) helper_.join();
  helper_ = start_thread([this, job = std::move(job)]() mutable {
    std::exchange(job, nullptr)();
    const std::lock_guard lock(mutex_);
    helper_is_busy_ = false;
    helper_done_.notify_all();
  });
  return helper_is_busy_ = helper_.joinable();
}

void Runtime::wait_for_helper(Call& call, Lock& lock) {
  while (helper_is_busy_) {
    helper_done_.wait_for(lock, std::chrono::milliseconds(10));
    lock.unlock();
    call.check();
    lock.lock();
  }
}

Runtime::Lock Runtime::join_helper() {
  Lock lock(mutex_);
  helper_done_.wait(lock, [this] { return !helper_is_busy_; });
  if (helper_.joinable()) helper_.join();
  return lock;
}

void Runtime::open_device(int ordinal) {
  std::shared_ptr<Device> device;
  std::string why;
  try {
    require_device(ordinal);
    device = std::make_shared<Device>(ordinal);
  } catch (const Error& error) {
    why = error.detail();
  } catch (const std::exception& error) {
    why = error.what();
  }
  const std::lock_guard lock(mutex_);
  status_ = device
                ? Status{State::kReady, ordinal, device->profile(), device->free_bytes_at_start()}
                : Status{State::kUnusable, ordinal};
  device_ = std::move(device);
  why_unusable_ = std::move(why);
}

State Runtime::state() const {
  return device_ && device_->context().fatal_error() != cudaSuccess ? State::kLost : status_.state;
}

Runtime::Status Runtime::status() const {
  const std::lock_guard lock(mutex_);
  Status status = status_;
  status.state = state();
  return status;
}

void Runtime::start_if_stopped(int ordinal) {
  if (status_.state != State::kStopped || helper_is_busy_) return;
  if (give_to_helper([this, ordinal] { open_device(ordinal); })) {
    status_ = {State::kStarting, ordinal};
  } else {
    status_ = {State::kUnusable, ordinal};
    why_unusable_ = "The thread that starts CUDA could not be created.";
  }
}

void Runtime::begin_start(int ordinal) {
  const std::lock_guard lock(mutex_);
  start_if_stopped(ordinal);
}

void Runtime::start(Call& call, int ordinal) {
  if (call.gpu_lease()) return;
  Lock lock(mutex_);
  while (status_.state == State::kStopped || status_.state == State::kStarting) {
    start_if_stopped(ordinal);
    wait_for_helper(call, lock);
  }
  if (state() == State::kUnusable) throw_no_gpu(why_unusable_);
  if (state() == State::kLost) {
    throw_no_gpu(concat("An earlier fault ended the use of the GPU: ",
                        cudaGetErrorString(device_->context().fatal_error()), "."));
  }
  call.set_gpu_profile(status_.profile);
  call.gpu_lease() = std::make_unique<Lease>(call, device_);
}

void Runtime::stop() noexcept {
  // Ending a context is slow, so that comes after the unlock.
  std::shared_ptr<Device> device;
  const Lock lock = join_helper();
  device.swap(device_);
  status_ = {};
}

void Runtime::trim_if_idle(const MemoryBudget& budget) noexcept {
  const std::lock_guard lock(mutex_);
  if (!device_ || device_->active_calls() > 0) return;
  // The pool counts memory as free only once the host has seen its stream reach the release.
  device_->context().try_run([] { return cudaDeviceSynchronize(); });
  device_->trim(budget);
}

std::vector<DeviceInfo> Runtime::list_devices(Call& call) {
  // The helper may outlive a call that is cancelled.
  const auto devices = std::make_shared<std::vector<DeviceInfo>>();
  Lock lock(mutex_);
  wait_for_helper(call, lock);
  give_to_helper([devices, started = device_, ordinal = status_.ordinal] {
    *devices = describe_devices(started.get(), ordinal);
  });
  wait_for_helper(call, lock);
  return *devices;
}

}  // namespace pgp::gpu
