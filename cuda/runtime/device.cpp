#include "cuda/runtime/device.h"

#include <algorithm>
#include <cstdint>

#include "core/base/faults.h"
#include "core/memory/memory_budget.h"
#include "cuda/runtime/probe.h"
#include "cuda/runtime/profile.h"

namespace pgp::gpu {

Channel::Channel(const Context& context, Priority priority)
    : compute(context, priority),
      uploads(context, priority),
      downloads(context, priority),
      staging(context, 256 * kKiB) {}

Device::Device(int ordinal) : context_(ordinal) {
  context_.run("reading its properties",
               [&] { return cudaGetDeviceProperties(&properties_, ordinal); });
  size_t total_bytes = 0;
  context_.run("reading its free memory",
               [&] { return cudaMemGetInfo(&free_bytes_at_start_, &total_bytes); });
  const cudaError_t status = context_.attempt([] { return launch_empty_kernel(nullptr); });
  if (status == cudaErrorNoKernelImageForDevice) {
    throw Error(ErrorCode::kNoGpu, "no usable GPU", {},
                concat("This build has no code for compute capability ", properties_.major, ".",
                       properties_.minor, "."));
  }
  context_.check(status, "launching a kernel");
  profile_ = profile_of(context_, ordinal);

  // The streams and pinned memory that the first calls will want are made now, while nobody waits.
  for (const Priority priority : {Priority::kLongWork, Priority::kShortWork}) {
    channels(priority).give_back(channels(priority).take(context_, priority));
  }
  large_stagings_.give_back(take_large_staging());

  context_.run("creating a memory pool", [&] {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, ordinal};
    cudaError_t result = cudaMemPoolCreate(&pool_, &properties);
    const auto set = [&](cudaMemPoolAttr attribute, auto value) {
      if (result == cudaSuccess) result = cudaMemPoolSetAttribute(pool_, attribute, &value);
    };
    // The pool keeps what is freed until trim(), so that calls reuse their scratch.
    set(cudaMemPoolAttrReleaseThreshold, uint64_t{UINT64_MAX});
    // With such dependencies, a short call could wait for memory that a long one is about to free.
    set(cudaMemPoolReuseAllowInternalDependencies, 0);
    return result;
  });
}

Device::~Device() {
  context_.attempt([] { return cudaDeviceSynchronize(); });
  context_.attempt([this] { return cudaMemPoolDestroy(pool_); });
}

Channel& Device::take_channel(Priority priority) {
  Channel& channel = *channels(priority).take(context_, priority);
  ++lent_channels_;
  if (priority == Priority::kShortWork) last_short_work_ = Clock::now();
  return channel;
}

void Device::give_back(const Channel& channel, Priority priority) noexcept {
  channels(priority).give_back(&channel);
  --lent_channels_;
}

Staging* Device::take_large_staging() { return large_stagings_.take(context_, 4 * kMiB); }

bool Device::expects_short_work() const {
  return Clock::now() - last_short_work_.load() < std::chrono::seconds(1);
}

void* Device::allocate(size_t bytes, const Stream& stream, MemoryBudget& budget) {
  budget.charge(bytes);
  void* memory = nullptr;
  const auto from_pool = [&] { return cudaMallocFromPoolAsync(&memory, bytes, pool_, stream); };
  // What another stream has freed can be used only once that stream has reached the release.
  const auto after_all_streams = [&] {
    const cudaError_t status = cudaDeviceSynchronize();
    return status == cudaSuccess ? from_pool() : status;
  };
  try {
    cudaError_t status = context_.attempt(from_pool);
    // Other processes may have taken what the limit allows.
    if (status == cudaErrorMemoryAllocation) status = context_.attempt(after_all_streams);
    while (status == cudaErrorMemoryAllocation && budget.evict_one()) {
      status = context_.attempt(after_all_streams);
    }
    if (status != cudaSuccess) memory = nullptr;
    if (fault_strikes(Fault::kGpuMemory)) status = cudaErrorMemoryAllocation;
    context_.check(status, "allocating memory");
    return memory;
  } catch (...) {
    deallocate(memory, bytes, stream, budget);
    throw;
  }
}

void Device::deallocate(void* memory, size_t bytes, const Stream& stream,
                        MemoryBudget& budget) noexcept {
  if (memory != nullptr) context_.attempt([&] { return cudaFreeAsync(memory, stream); });
  budget.refund(bytes);
}

void Device::trim(const MemoryBudget& budget) noexcept {
  constexpr size_t kKeptScratch = 256 * kMiB;
  const size_t kept = std::min(budget.limit(), budget.used() + kKeptScratch);
  context_.attempt([&] { return cudaMemPoolTrimTo(pool_, kept); });
}

}  // namespace pgp::gpu
