// GPU memory that counts against gpu_memory_limit.
#pragma once

#include <cassert>
#include <memory>
#include <span>
#include <utility>

#include "cuda/runtime/lease.h"

namespace pgp::gpu {

// An uninitialised array, charged to the call that makes it. The array's allocation, its copies and
// its release are all ordered on that call's compute stream, so the call may destroy it while
// kernels that use it are still queued. For an array that other calls use, see gpu_copy.h.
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

}  // namespace pgp::gpu
