// One call's part of the GPU. GPU code reaches everything through lease_of(call).
#pragma once

#include <cassert>
#include <memory>

#include "cuda/runtime/device.h"

namespace pgp::gpu {

// It borrows a channel when the call first queues work, and gives it back when the call ends.
class Lease : public GpuLease {
 public:
  Lease(Call& call, std::shared_ptr<Device> device) : call_(call), device_(std::move(device)) {}
  ~Lease() override;

  const std::shared_ptr<Device>& device() const { return device_; }
  const Context& context() const { return device_->context(); }

  // It has no effect once work has been queued.
  void set_priority(Priority priority) {
    if (channel_ == nullptr) priority_ = priority;
  }

  const Stream& compute() { return channel().compute; }
  const Stream& uploads() { return channel().uploads; }
  const Stream& downloads() { return channel().downloads; }

  // As in Staging.
  void upload(void* to, const void* from, size_t bytes, const Stream& stream) {
    staging_for(bytes).upload(call_, to, from, bytes, stream);
  }
  void download(void* to, const void* from, size_t bytes, const Stream& stream) {
    staging_for(bytes).download(call_, to, from, bytes, stream);
  }

 private:
  Channel& channel();
  Staging& staging_for(size_t bytes);

  Call& call_;
  std::shared_ptr<Device> device_;
  Priority priority_ = Priority::kLongWork;
  Channel* channel_ = nullptr;
  Staging* large_staging_ = nullptr;
};

inline Lease& lease_of(Call& call) {
  assert(call.gpu_lease() != nullptr);
  return static_cast<Lease&>(*call.gpu_lease());
}

inline const Device& device_of(Call& call) { return *lease_of(call).device(); }

}  // namespace pgp::gpu
