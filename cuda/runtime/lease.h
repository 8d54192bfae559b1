// One call's part of the GPU. GPU code reaches everything through lease_of(call).
#pragma once

#include <array>
#include <cassert>
#include <memory>

#include "cuda/runtime/device.h"

namespace pgp::gpu {

// A lease borrows streams when the call first queues work, and gives them back when the call ends.
class Lease : public GpuLease {
 public:
  Lease(Call& call, std::shared_ptr<Device> device) : call_(call), device_(std::move(device)) {}
  ~Lease() override;

  const std::shared_ptr<Device>& device() const { return device_; }
  const Context& context() const { return device_->context(); }

  // The priority cannot change once work has been queued.
  void set_priority(Priority priority) {
    if (streams_ == nullptr) priority_ = priority;
  }

  const Stream& compute() { return streams().compute; }
  const Stream& uploads() { return streams().uploads; }
  const Stream& downloads() { return streams().downloads; }

  // Copies through pinned memory; see Staging for when each returns.
  void upload(void* to, const void* from, size_t bytes, const Stream& stream) {
    staging_for(bytes).upload(call_, to, from, bytes, stream);
  }
  void download(void* to, const void* from, size_t bytes, const Stream& stream) {
    staging_for(bytes).download(call_, to, from, bytes, stream);
  }

 private:
  CallStreams& streams();
  Staging& staging_for(size_t bytes);

  Call& call_;
  std::shared_ptr<Device> device_;
  Priority priority_ = Priority::kLongWork;
  CallStreams* streams_ = nullptr;
  Staging* large_staging_ = nullptr;
};

inline Lease& lease_of(Call& call) {
  assert(call.gpu_lease() != nullptr);
  return static_cast<Lease&>(*call.gpu_lease());
}

inline const Device& device_of(Call& call) { return *lease_of(call).device(); }

// Keeps the queue of launches short enough for a prompt cancel.
class Pacer {
 public:
  // The seconds that one launch should take at most.
  static constexpr double kLongestLaunch = 0.006;

  explicit Pacer(Call& call)
      : call_(call), marks_{Event(lease_of(call).context()), Event(lease_of(call).context())} {}

  // Call note() after each launch, with the time that the launch is expected to take.
  void note(double seconds) {
    queued_ += seconds;
    if (queued_ < kLongestLaunch) return;
    queued_ = 0;
    marks_[next_].wait(call_);
    marks_[next_].record(lease_of(call_).compute());
    next_ = (next_ + 1) % marks_.size();
  }

  // Calls launch_range(begin, end) over `count` items of `seconds` each, in launches that are short
  // enough. Every launch but the last has a multiple of `multiple` items.
  template <class Launch>
  void in_launches(size_t count, double seconds, size_t multiple, const Launch& launch_range) {
    const size_t step = round_up(static_cast<size_t>(kLongestLaunch / seconds) + 1, multiple);
    for (size_t begin = 0; begin < count; begin += step) {
      const size_t end = std::min(count, begin + step);
      launch_range(begin, end);
      note(seconds * static_cast<double>(end - begin));
    }
  }

 private:
  Call& call_;
  std::array<Event, 2> marks_;
  size_t next_ = 0;
  double queued_ = 0;
};

}  // namespace pgp::gpu
