#include "cuda/runtime/lease.h"

#include "core/exec/resources.h"

namespace pgp::gpu {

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

}  // namespace pgp::gpu
