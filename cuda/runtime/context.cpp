#include "cuda/runtime/context.h"

#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace pgp::gpu {
namespace {

[[noreturn]] void throw_error(cudaError_t status, const char* doing) {
  const std::string detail = concat("CUDA reported: ", cudaGetErrorString(status), ".");
  if (status == cudaErrorMemoryAllocation) {
    throw Error(ErrorCode::kOutOfGpuMemory, concat("the GPU ran out of memory while ", doing),
                "Lower pg_patterns.gpu_memory_limit to what is free, or set pg_patterns.device "
                "to auto.",
                detail);
  }
  throw Error(ErrorCode::kGpuFailed, concat("the GPU failed while ", doing),
              "Set pg_patterns.device to auto or cpu to carry on without it.", detail);
}

// The runtime has no functions for contexts, and linking to the driver would keep the extension
// from loading where there is none. The driver's errors have the same numbers as the runtime's.
struct Driver {
  template <class... Parameters>
  struct Function {
    explicit Function(const char* name) {
      void* library = dlopen("libcuda.so.1", RTLD_NOW);
      void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
      if (symbol == nullptr) throw_error(cudaErrorInsufficientDriver, "starting");
      address = reinterpret_cast<decltype(address)>(symbol);
    }
    cudaError_t operator()(Parameters... arguments) const {
      return static_cast<cudaError_t>(address(arguments...));
    }

    CUresult (*address)(Parameters...) = nullptr;
  };

  Function<CUdevice*, int> get_device{"cuDeviceGet"};
  Function<CUcontext*, unsigned, CUdevice> create{"cuCtxCreate_v2"};
  Function<CUcontext> destroy{"cuCtxDestroy_v2"};
  Function<CUcontext> push{"cuCtxPushCurrent_v2"};
  Function<CUcontext*> pop{"cuCtxPopCurrent_v2"};
};

const Driver& driver() {
  static const Driver functions;
  return functions;
}

bool has_failed(cudaError_t status) { return status != cudaSuccess && status != cudaErrorNotReady; }

// Counts the threads that are waiting for a GPU.
class Waiter : Immovable {
 public:
  Waiter() { ++count_; }
  ~Waiter() { --count_; }
  static bool is_alone() { return count_ == 1; }

 private:
  static inline std::atomic<int> count_ = 0;
};

// Spins through short waits, where a sleep would double the latency, and naps through long ones.
// Several waiters nap too: the GPU then has work queued, and the cores have better uses.
void wait_until_done(Call& call, const Context& context, Context::Action query) {
  const auto spin_until = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
  const Waiter waiter;
  cudaError_t status = context.try_run(query);
  for (; status == cudaErrorNotReady; status = context.try_run(query)) {
    call.check();
    if (!Waiter::is_alone() || std::chrono::steady_clock::now() > spin_until) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
  context.check(status, "running a kernel or a copy");
}

}  // namespace

Context::Context(int ordinal) {
  CUdevice device = 0;
  cudaError_t status = driver().get_device(&device, ordinal);
  if (status == cudaSuccess) status = driver().create(&context_, 0, device);
  if (status != cudaSuccess) throw_error(status, "starting");
  driver().pop(nullptr);
}

// Destroying the context frees its events too.
Context::~Context() { driver().destroy(context_); }

cudaError_t Context::try_run(Action action) const noexcept {
  if (const cudaError_t status = driver().push(context_); status != cudaSuccess) {
    return fatal_error_ = status;
  }
  const cudaError_t status = action();
  if (has_failed(status)) {
    // An error that has destroyed the context comes back from any call, however harmless.
    if (const cudaError_t again = cudaStreamQuery(nullptr); has_failed(again)) fatal_error_ = again;
  }
  // CUDA remembers a thread's last error, and CUB would return that as its own.
  if (status != cudaSuccess) cudaGetLastError();
  driver().pop(nullptr);
  return status;
}

void Context::check(cudaError_t status, const char* doing) const {
  if (fault_strikes(Fault::kGpuTrap)) status = try_run([] { return run_trap(); });
  if (fault_strikes(Fault::kGpuCall)) status = cudaErrorUnknown;
  if (status != cudaSuccess) throw_error(status, doing);
}

cudaEvent_t Context::take_event() const {
  const std::lock_guard lock(mutex_);
  cudaEvent_t event = nullptr;
  if (idle_events_.empty()) {
    // With capacity for every event, giving one back cannot fail.
    idle_events_.reserve(++events_);
    run("creating an event",
        [&] { return cudaEventCreateWithFlags(&event, cudaEventDisableTiming); });
    return event;
  }
  event = idle_events_.back();
  idle_events_.pop_back();
  return event;
}

void Context::give_back(cudaEvent_t event) const noexcept {
  const std::lock_guard lock(mutex_);
  idle_events_.push_back(event);
}

Stream::Stream(const Context& context, Priority priority) : context_(context) {
  // A lower number is a higher priority, and 0 is the lowest.
  const int number = priority == Priority::kShortWork ? -1 : 0;
  context.run("creating a stream", [&] {
    return cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, number);
  });
}

Stream::~Stream() {
  context_.try_run([this] { return cudaStreamDestroy(stream_); });
}

void Stream::wait(Call& call) const {
  wait_until_done(call, context_, [this] { return cudaStreamQuery(stream_); });
}

void Stream::drain() const noexcept {
  context_.try_run([this] { return cudaStreamSynchronize(stream_); });
}

Event::~Event() {
  if (event_ != nullptr) context_.give_back(event_);
}

void Event::record(const Stream& stream) {
  if (event_ == nullptr) event_ = context_.take_event();
  context_.run("recording an event", [&] { return cudaEventRecord(event_, stream); });
}

void Event::block(const Stream& stream) const {
  if (event_ == nullptr) return;
  context_.run("ordering two streams", [&] { return cudaStreamWaitEvent(stream, event_); });
}

void Event::wait(Call& call) const {
  if (event_ == nullptr) return;
  wait_until_done(call, context_, [this] { return cudaEventQuery(event_); });
}

}  // namespace pgp::gpu
