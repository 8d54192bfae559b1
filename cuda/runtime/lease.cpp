#include "cuda/runtime/lease.h"

#include "core/exec/resources.h"

namespace pgp::gpu {

Lease::~Lease() {
  if (channel_ == nullptr) return;
  // A call that was cancelled leaves work behind, which the next call should not wait for.
  channel_->uploads.drain();
  channel_->downloads.drain();
  channel_->compute.drain();
  if (large_staging_ != nullptr) device_->give_back(*large_staging_);
  device_->give_back(*channel_, priority_);
  // Trimming may take milliseconds, which a short call does not spend on what others have freed.
  if (priority_ == Priority::kLongWork || device_->lent_channels() == 0) {
    device_->trim(*call_.resources().gpu_memory);
  }
}

Channel& Lease::channel() {
  assert(ThreadPool::current_thread() == 0);
  if (channel_ == nullptr) channel_ = &device_->take_channel(priority_);
  return *channel_;
}

Staging& Lease::staging_for(size_t bytes) {
  Staging& own = channel().staging;
  if (bytes <= own.bytes()) return own;
  if (large_staging_ == nullptr) large_staging_ = device_->take_large_staging();
  return large_staging_ != nullptr ? *large_staging_ : own;
}

}  // namespace pgp::gpu
