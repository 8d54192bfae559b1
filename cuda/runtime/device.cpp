#include "cuda/runtime/device.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "core/exec/fresh_memory.h"
#include "core/exec/resources.h"
#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu {
namespace {

// One thread copies at a quarter of what the bus carries.
void copy_on_threads(Call& call, std::byte* to, const std::byte* from, size_t bytes) {
  call.parallel_ranges(bytes, 256 * kKiB, [&](size_t begin, size_t end, unsigned) {
    std::memcpy(to + begin, from + begin, end - begin);
  });
}

// Multiply-adds that one multiprocessor does in a cycle.
struct Throughput {
  double scalar;
  double tensor;
};

Throughput throughput_of(int capability) {
  if (capability < 80) return {64, 512};
  if (capability == 80) return {64, 1024};
  const bool is_for_data_centres = capability >= 90 && capability < 110;
  return {128, is_for_data_centres ? 2048.0 : 512.0};
}

// The shortest time of a few tries, since other processes may be using the machine.
double least_seconds(const Context& context, const Stream& stream, Context::Action action) {
  double least = HUGE_VAL;
  for (int i = 0; i < 5; ++i) {
    const auto start = std::chrono::steady_clock::now();
    context.run("timing it", action);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    least = std::min(least, taken.count());
    stream.drain();
  }
  return least;
}

double time_launch(const Context& context, const Stream& stream) {
  constexpr int kLaunches = 16;
  const auto launch_all = [&] {
    cudaError_t status = cudaSuccess;
    for (int i = 0; i < kLaunches && status == cudaSuccess; ++i)
      status = launch_empty_kernel(stream);
    return status;
  };
  return least_seconds(context, stream, launch_all) / kLaunches;
}

double time_link(const Context& context, const Stream& stream) {
  constexpr size_t kBytes = 2 * kMiB;
  const PinnedMemory from(context, kBytes);
  // After a failure this memory is freed with the context.
  void* to = nullptr;
  context.run("allocating memory", [&] { return cudaMalloc(&to, kBytes); });
  const double seconds = least_seconds(context, stream, [&] {
    const cudaError_t status =
        cudaMemcpyAsync(to, from.data(), kBytes, cudaMemcpyHostToDevice, stream);
    return status == cudaSuccess ? cudaStreamSynchronize(stream) : status;
  });
  context.run("freeing memory", [&] { return cudaFree(to); });
  return kBytes / seconds;
}

// The peak rates follow from the GPU's attributes. The link and the launches are timed, which takes
// a few milliseconds.
GpuProfile profile_of(const Context& context, int ordinal) {
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    context.run("reading its properties",
                [&] { return cudaDeviceGetAttribute(&value, name, ordinal); });
    return value;
  };
  const int capability = attribute(cudaDevAttrComputeCapabilityMajor) * 10 +
                         attribute(cudaDevAttrComputeCapabilityMinor);
  // Clocks are in kHz, and the memory moves data twice in a cycle. A GPU that shares the host's
  // memory may report no clock for it.
  const double cycles =
      1e3 * attribute(cudaDevAttrClockRate) * attribute(cudaDevAttrMultiProcessorCount);
  const double bits =
      2e3 * attribute(cudaDevAttrMemoryClockRate) * attribute(cudaDevAttrGlobalMemoryBusWidth);
  const Stream stream(context, Priority::kShortWork);
  const double link = time_link(context, stream);
  return {.memory_bandwidth = std::max(bits / 8, link),
          .scalar_rate = cycles * throughput_of(capability).scalar,
          .double_rate = cycles * throughput_of(capability).scalar /
                         attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio),
          .tensor_rate = cycles * throughput_of(capability).tensor,
          // Later GPUs emulate the instruction.
          .has_bit_tensors = capability >= 80 && capability <= 90,
          .link_bandwidth = link,
          .launch_seconds = time_launch(context, stream)};
}

}  // namespace

PinnedMemory::PinnedMemory(const Context& context, size_t bytes) : context_(context) {
  context.run("pinning host memory", [&] { return cudaMallocHost(&data_, bytes); });
}

PinnedMemory::~PinnedMemory() {
  context_.try_run([this] { return cudaFreeHost(data_); });
}

Staging::Staging(const Context& context, size_t slot_bytes)
    : context_(context),
      slot_bytes_(slot_bytes),
      pinned_(context, bytes()),
      copied_{Event(context), Event(context), Event(context), Event(context)} {}

size_t Staging::take_slot(Call& call) {
  const size_t slot = next_slot_++ % kSlots;
  copied_[slot].wait(call);
  return slot;
}

void Staging::upload(Call& call, void* to, const void* from, size_t bytes, const Stream& stream) {
  for (size_t done = 0; done < bytes; done += slot_bytes_) {
    const size_t chunk = std::min(slot_bytes_, bytes - done);
    const size_t slot = take_slot(call);
    copy_on_threads(call, memory_of(slot), static_cast<const std::byte*>(from) + done, chunk);
    context_.run("copying to the GPU", [&] {
      return cudaMemcpyAsync(static_cast<std::byte*>(to) + done, memory_of(slot), chunk,
                             cudaMemcpyHostToDevice, stream);
    });
    copied_[slot].record(stream);
  }
}

void Staging::download(Call& call, void* to, const void* from, size_t bytes, const Stream& stream) {
  const auto request = [&](size_t offset) {
    const size_t slot = take_slot(call);
    context_.run("copying from the GPU", [&] {
      return cudaMemcpyAsync(memory_of(slot), static_cast<const std::byte*>(from) + offset,
                             std::min(slot_bytes_, bytes - offset), cudaMemcpyDeviceToHost, stream);
    });
    copied_[slot].record(stream);
    return slot;
  };
  size_t coming = bytes > 0 ? request(0) : 0;
  touch_on_threads(call, std::span(static_cast<std::byte*>(to), bytes));
  for (size_t done = 0; done < bytes; done += slot_bytes_) {
    const size_t slot = coming;
    if (done + slot_bytes_ < bytes) coming = request(done + slot_bytes_);
    copied_[slot].wait(call);
    copy_on_threads(call, static_cast<std::byte*>(to) + done, memory_of(slot),
                    std::min(slot_bytes_, bytes - done));
  }
}

CallStreams::CallStreams(const Context& context, Priority priority)
    : compute(context, priority),
      uploads(context, priority),
      downloads(context, priority),
      staging(context, 256 * kKiB) {}

Device::Device(int ordinal) : context_(ordinal) {
  context_.run("reading its properties",
               [&] { return cudaGetDeviceProperties(&properties_, ordinal); });
  if (properties_.memoryPoolsSupported == 0) {
    throw Error(ErrorCode::kNoGpu, "no usable GPU", {},
                concat(properties_.name,
                       " offers no CUDA memory pools, which pg_patterns needs. "
                       "A virtual GPU may offer them once unified memory is enabled for it."));
  }
  size_t total_bytes = 0;
  context_.run("reading its free memory",
               [&] { return cudaMemGetInfo(&free_bytes_at_start_, &total_bytes); });
  const cudaError_t status = context_.try_run([] { return launch_empty_kernel(nullptr); });
  if (status == cudaErrorNoKernelImageForDevice) {
    throw Error(ErrorCode::kNoGpu, "no usable GPU", {},
                concat("This build has no code for compute capability ", properties_.major, ".",
                       properties_.minor, "."));
  }
  context_.check(status, "launching a kernel");
  profile_ = profile_of(context_, ordinal);

  // The streams and pinned memory that the first calls will want are made now, while nobody waits.
  for (const Priority priority : {Priority::kLongWork, Priority::kShortWork}) {
    stream_pool(priority).give_back(stream_pool(priority).take(context_, priority));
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
  context_.try_run([] { return cudaDeviceSynchronize(); });
  context_.try_run([this] { return cudaMemPoolDestroy(pool_); });
}

CallStreams& Device::take_streams(Priority priority) {
  CallStreams& streams = *stream_pool(priority).take(context_, priority);
  ++active_calls_;
  if (priority == Priority::kShortWork) last_short_work_ = Clock::now();
  return streams;
}

void Device::give_back(const CallStreams& streams, Priority priority) noexcept {
  stream_pool(priority).give_back(&streams);
  --active_calls_;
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
    cudaError_t status = context_.try_run(from_pool);
    // Other processes may have taken what the limit allows.
    if (status == cudaErrorMemoryAllocation) status = context_.try_run(after_all_streams);
    while (status == cudaErrorMemoryAllocation && budget.evict_one()) {
      status = context_.try_run(after_all_streams);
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
  if (memory != nullptr) context_.try_run([&] { return cudaFreeAsync(memory, stream); });
  budget.refund(bytes);
}

void Device::trim(const MemoryBudget& budget) noexcept {
  constexpr size_t kKeptScratch = 256 * kMiB;
  context_.try_run([&] {
    uint64_t used = 0;
    const cudaError_t status = cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrUsedMemCurrent, &used);
    if (status != cudaSuccess) return status;
    return cudaMemPoolTrimTo(pool_, std::min<size_t>(budget.limit(), used + kKeptScratch));
  });
}

Lease::~Lease() {
  if (streams_ == nullptr) return;
  // A call that was cancelled leaves work behind, which the next call should not wait for.
  streams_->uploads.drain();
  streams_->downloads.drain();
  streams_->compute.drain();
  if (large_staging_ != nullptr) device_->give_back(*large_staging_);
  device_->give_back(*streams_, priority_);
  // Trimming may take milliseconds, which a short call does not spend on what others have freed.
  if (priority_ == Priority::kLongWork || device_->active_calls() == 0) {
    device_->trim(*call_.resources().gpu_memory);
  }
}

CallStreams& Lease::streams() {
  assert(ThreadPool::current_thread() == 0);
  if (streams_ == nullptr) streams_ = &device_->take_streams(priority_);
  return *streams_;
}

Staging& Lease::staging_for(size_t bytes) {
  Staging& own = streams().staging;
  if (bytes <= own.bytes()) return own;
  if (large_staging_ == nullptr) large_staging_ = device_->take_large_staging();
  return large_staging_ != nullptr ? *large_staging_ : own;
}

SliceRing::SliceRing(Call& call, size_t slice_bytes)
    : call_(call),
      lease_(lease_of(call)),
      slots_{Slot(call, slice_bytes), Slot(call, slice_bytes)},
      arrived_(lease_.context()) {}

SliceRing::Slot::Slot(Call& call, size_t bytes)
    : memory(call, round_up(bytes, kAlignment)), consumed(lease_of(call).context()) {
  consumed.record(lease_of(call).compute());
}

// The slots are freed in the order of the compute stream, which knows nothing of a copy that is
// still under way.
SliceRing::~SliceRing() { lease_.uploads().drain(); }

void SliceRing::next() {
  slots_[current_].consumed.record(lease_.compute());
  current_ = (current_ + 1) % kSlots;
  filled_ = 0;
  // Waiting here, and not on the GPU, keeps the queue short enough for a prompt cancel.
  slots_[current_].consumed.wait(call_);
}

void* SliceRing::add_bytes(const void* values, size_t bytes) {
  const DeviceBuffer<std::byte>& memory = slots_[current_].memory;
  if (bytes > memory.size() - filled_) throw std::logic_error("a slice is larger than its ring");
  std::byte* position = memory.data() + filled_;
  filled_ += round_up(bytes, kAlignment);
  lease_.upload(position, values, bytes, lease_.uploads());
  arrived_.record(lease_.uploads());
  arrived_.block(lease_.compute());
  return position;
}

}  // namespace pgp::gpu
