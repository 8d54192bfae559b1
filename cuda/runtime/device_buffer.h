// GPU memory that counts against gpu_memory_limit.
#pragma once

#include <span>
#include <utility>

#include "cuda/runtime/check.h"
#include "cuda/runtime/device.h"

namespace pgp::gpu {

// An uninitialised array. Its allocation, its copies and its release are all ordered on the compute
// stream, so it may be destroyed while kernels that use it are still queued.
template <class T>
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  explicit DeviceBuffer(size_t count)
      : data_(count > 0 ? static_cast<T*>(device().allocate(count * sizeof(T))) : nullptr),
        size_(count) {}
  DeviceBuffer(Call& call, std::span<const T> values) : DeviceBuffer(values.size()) {
    upload(call, values);
  }
  DeviceBuffer(DeviceBuffer&& other) noexcept { swap(other); }
  DeviceBuffer& operator=(DeviceBuffer&& other) noexcept {
    DeviceBuffer(std::move(other)).swap(*this);
    return *this;
  }
  ~DeviceBuffer() {
    if (data_ != nullptr) device().deallocate(data_, bytes());
  }

  T* data() const { return data_; }
  size_t size() const { return size_; }
  size_t bytes() const { return size_ * sizeof(T); }

  // Makes room for `count` elements. If it has to grow, the contents are lost.
  void ensure(size_t count) {
    if (count <= size_) return;
    *this = DeviceBuffer();
    *this = DeviceBuffer(count);
  }

  void fill_bytes(int byte) { fill_bytes(byte, size_); }
  void fill_bytes(int byte, size_t count) {
    if (count == 0) return;
    check(cudaMemsetAsync(data_, byte, count * sizeof(T), device().compute()), "clearing memory");
  }

  void upload(Call& call, std::span<const T> values, size_t offset = 0) {
    device().staging().upload(call, data_ + offset, values.data(), values.size_bytes(),
                              device().compute());
  }

  // Waits for the kernels queued so far.
  void download(Call& call, std::span<T> values, size_t offset = 0) const {
    device().staging().download(call, values.data(), data_ + offset, values.size_bytes(),
                                device().compute());
  }

 private:
  void swap(DeviceBuffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

  T* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace pgp::gpu
