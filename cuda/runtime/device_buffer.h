// GPU memory that counts against gpu_memory_limit: arrays, resident copies of inputs, and slices.
#pragma once

#include <array>
#include <cassert>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "core/data/input.h"
#include "cuda/runtime/device.h"

namespace pgp::gpu {

// An uninitialised array, charged to the call that makes it. The array's allocation, its copies and
// its release are all ordered on that call's compute stream, so the call may destroy it while
// kernels that use it are still queued. For an array that other calls use, see GpuCopy.
template <class T>
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  DeviceBuffer(Call& call, size_t count) : size_(count) {
    if (count == 0) return;
    device_ = lease_of(call).device();
    budget_ = call.memory(Location::kGpu);
    stream_ = &lease_of(call).compute();
    data_ = static_cast<T*>(device_->allocate(bytes(), *stream_, *budget_));
  }
  DeviceBuffer(Call& call, std::span<const T> values) : DeviceBuffer(call, values.size()) {
    upload(call, values);
  }
  DeviceBuffer(DeviceBuffer&& other) noexcept { swap(other); }
  DeviceBuffer& operator=(DeviceBuffer&& other) noexcept {
    DeviceBuffer(std::move(other)).swap(*this);
    return *this;
  }
  ~DeviceBuffer() {
    if (data_ != nullptr) device_->deallocate(data_, bytes(), *stream_, *budget_);
  }

  T* data() const { return data_; }
  size_t size() const { return size_; }
  size_t bytes() const { return size_ * sizeof(T); }

  // Grows the array to at least `count` elements. If it has to grow, the contents are lost.
  void ensure(Call& call, size_t count) {
    if (count <= size_) return;
    *this = DeviceBuffer();
    *this = DeviceBuffer(call, count);
  }

  void zero() { zero(size_); }
  void zero(size_t count) {
    assert(count <= size_);
    if (count == 0) return;
    device_->context().run("clearing memory",
                           [&] { return cudaMemsetAsync(data_, 0, count * sizeof(T), *stream_); });
  }

  void upload(Call& call, std::span<const T> values) {
    assert(values.size() <= size_);
    Lease& lease = lease_of(call);
    lease.upload(data_, values.data(), values.size_bytes(), lease.compute());
  }

  // Waits for the kernels queued so far.
  void download(Call& call, std::span<T> values) const {
    assert(values.size() <= size_);
    Lease& lease = lease_of(call);
    lease.download(values.data(), data_, values.size_bytes(), lease.compute());
  }

 private:
  void swap(DeviceBuffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(stream_, other.stream_);
    device_.swap(other.device_);
    budget_.swap(other.budget_);
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  const Stream* stream_ = nullptr;
  std::shared_ptr<Device> device_;
  std::shared_ptr<MemoryBudget> budget_;
};

// What stays on the GPU with an input, for all the calls that use that input.

class GpuCopy : public Derived {
 public:
  explicit GpuCopy(Call& call) : device_(lease_of(call).device()) {}

  // False for a copy that was made before the GPU was last started.
  bool is_usable_by(Call& call) const { return device_ == lease_of(call).device(); }

 private:
  std::shared_ptr<Device> device_;
};

// DerivedStore::find_or_make for a GpuCopy. Streams know nothing of each other, so a copy is
// complete before the store shows it, and a call lets go of it only when its own kernels have
// ended. The call that makes a copy is charged for it, and a call that finds it is not.
template <class T, class Make, class Suits>
std::shared_ptr<T> find_or_upload(Call& call, DerivedStore& store, std::string_view variant,
                                  const Make& make, const Suits& suits) {
  const Stream& stream = lease_of(call).compute();
  const auto complete = [&] {
    std::shared_ptr<T> made = make();
    if (made) stream.wait(call);
    return made;
  };
  std::shared_ptr<T> copy = store.find_or_make<T>(call, variant, complete, [&](const T& kept) {
    return kept.is_usable_by(call) && suits(kept);
  });
  if (!copy) return nullptr;
  return {copy.get(), [copy, &stream](T*) { stream.drain(); }};
}

template <class T, class Make>
std::shared_ptr<T> find_or_upload(Call& call, DerivedStore& store, std::string_view variant,
                                  const Make& make) {
  return find_or_upload<T>(call, store, variant, make, [](const T&) { return true; });
}

// Feeds the GPU an input that is not resident, one slice at a time.

// While the kernels of one slice run, the next is being copied and the host prepares the one after.
// For each slice: next(), add() each of its arrays, then launch on the compute stream.
class SliceRing : Immovable {
 public:
  static constexpr size_t kSlots = 2;
  // Each added array starts on a multiple of this; allow for the padding in `slice_bytes`.
  static constexpr size_t kAlignment = 256;

  // Takes kSlots times `slice_bytes` of GPU memory.
  SliceRing(Call& call, size_t slice_bytes);
  ~SliceRing();

  // Begins a slice. All kernels that read the slice before must have been queued.
  void next();

  // Uploads the values, and returns where the kernels queued from now on find the values.
  template <class T>
  T* add(std::span<const T> values) {
    return static_cast<T*>(add_bytes(values.data(), values.size_bytes()));
  }

 private:
  struct Slot {
    Slot(Call& call, size_t bytes);

    DeviceBuffer<std::byte> memory;
    Event consumed;
  };

  void* add_bytes(const void* values, size_t bytes);

  Call& call_;
  Lease& lease_;
  std::array<Slot, kSlots> slots_;
  Event arrived_;
  size_t current_ = 0;
  size_t filled_ = 0;
};

}  // namespace pgp::gpu
