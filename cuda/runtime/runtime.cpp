#include "cuda/runtime/runtime.h"

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

#include "core/base/error.h"
#include "core/exec/resources.h"
#include "core/memory/memory_budget.h"
#include "cuda/runtime/check.h"
#include "cuda/runtime/device.h"
#include "cuda/runtime/probe.h"

namespace pgp::gpu {
namespace {

// CUDA's first calls take up to a second and create threads. They run on a helper thread, which has
// all signals blocked and leaves the backend free to read rows or to be cancelled.
class Starter {
 public:
  bool busy() const { return busy_; }

  bool begin(std::function<void()> job) {
    join();
    busy_ = true;
    thread_ = start_thread([this, job = std::move(job)] {
      job();
      busy_ = false;
    });
    if (!thread_.joinable()) busy_ = false;
    return thread_.joinable();
  }

  void wait(Call& call) {
    while (busy_) {
      call.check();
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
    join();
  }

  void join() {
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::thread thread_;
  std::atomic<bool> busy_ = false;
};

// The starter writes these before it changes the state.
struct Runtime {
  Starter starter;
  std::atomic<State> state = State::kStopped;
  int ordinal = 0;
  Resources* resources = nullptr;
  std::unique_ptr<Device> device;
  std::string why_unusable;
  std::vector<DeviceInfo> listed;
};

Runtime& runtime() {
  // Never destroyed: at exit, CUDA may have been unloaded first.
  static auto* instance = new Runtime;
  return *instance;
}

void give_up(std::string why) {
  runtime().why_unusable = std::move(why);
  runtime().state = State::kUnusable;
}

void open_device(int ordinal) {
  try {
    int count = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
      return give_up(
          concat("CUDA found no GPU with a suitable driver: ", cudaGetErrorString(status), "."));
    }
    if (ordinal >= count) {
      return give_up(concat("pg_patterns.cuda_device is ", ordinal, ", but the last GPU is number ",
                            count - 1, "."));
    }
    check(cudaSetDevice(ordinal), "starting");
    auto device = std::make_unique<Device>(ordinal);
    if (!has_code_for_current_device()) {
      return give_up(concat("This build has no code for compute capability ",
                            device->properties().major, ".", device->properties().minor, "."));
    }
    runtime().device = std::move(device);
    runtime().state = State::kReady;
  } catch (const Error& error) {
    give_up(error.detail());
  } catch (const std::exception& error) {
    give_up(error.what());
  }
}

// Free memory can only be read through a context, so one that did not exist is removed again.
void describe_devices(int started_ordinal) {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) return;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    if (cudaGetDeviceProperties(&properties, ordinal) != cudaSuccess) continue;
    DeviceInfo info{ordinal, properties.name, properties.major, properties.minor,
                    properties.totalGlobalMem};
    if (cudaSetDevice(ordinal) == cudaSuccess) {
      cudaMemGetInfo(&info.free_bytes, &info.total_bytes);
      if (ordinal != started_ordinal) cudaDeviceReset();
    }
    runtime().listed.push_back(std::move(info));
  }
}

}  // namespace

Device& device() { return *runtime().device; }
MemoryBudget& host_memory() { return *runtime().resources->host_memory; }

MemoryBudget& gpu_memory() { return *runtime().resources->gpu_memory; }

State state() { return runtime().state; }
int ordinal() { return runtime().ordinal; }

void begin_start(int ordinal) {
  Runtime& self = runtime();
  if (self.state != State::kStopped || self.starter.busy()) return;
  self.ordinal = ordinal;
  self.state = State::kStarting;
  if (!self.starter.begin([ordinal] { open_device(ordinal); })) {
    give_up("The thread that starts CUDA could not be created.");
  }
}

void start(Call& call, int ordinal) {
  Runtime& self = runtime();
  self.resources = &call.resources();
  self.starter.wait(call);
  begin_start(ordinal);
  self.starter.wait(call);
  if (self.state != State::kReady) {
    throw Error(ErrorCode::kNoGpu, "no usable GPU", "Set pg_patterns.device to auto or cpu.",
                self.why_unusable);
  }
  check(cudaSetDevice(self.ordinal), "starting");
}

void set_memory_limit(size_t bytes) {
  gpu_memory().set_limit(bytes != 0 ? bytes : device().free_bytes_at_start() / 2);
}

void settle() noexcept {
  if (state() != State::kReady) return;
  if (const cudaError_t status = cudaDeviceSynchronize(); status != cudaSuccess) {
    return give_up(concat("An earlier fault ended this connection's use of the GPU: ",
                          cudaGetErrorString(status), "."));
  }
  device().trim();
}

void stop() noexcept {
  Runtime& self = runtime();
  self.starter.join();
  if (self.device) {
    cudaSetDevice(self.ordinal);
    cudaDeviceSynchronize();
    self.device.reset();
    cudaDeviceReset();
  }
  self.state = State::kStopped;
}

void prepare_for_exit() noexcept {
  runtime().starter.join();
  if (state() == State::kReady && cudaSetDevice(ordinal()) == cudaSuccess) cudaDeviceSynchronize();
}

std::vector<DeviceInfo> list_devices(Call& call) {
  Runtime& self = runtime();
  self.starter.wait(call);
  self.listed.clear();
  self.starter.begin([started = self.device ? self.ordinal : -1] { describe_devices(started); });
  self.starter.wait(call);
  return self.listed;
}

}  // namespace pgp::gpu
