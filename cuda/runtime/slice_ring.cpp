#include "cuda/runtime/slice_ring.h"

#include <stdexcept>

namespace pgp::gpu {

SliceRing::SliceRing(Call& call, size_t slice_bytes) : call_(call) {
  for (Slot& slot : slots_) {
    slot.memory = DeviceBuffer<std::byte>(round_up(slice_bytes, kAlignment));
    slot.consumed.record(device().compute());
  }
}

// The slots are freed in the order of the compute stream, which knows nothing of a stray copy.
SliceRing::~SliceRing() { cudaStreamSynchronize(device().uploads()); }

void SliceRing::next() {
  slots_[current_].consumed.record(device().compute());
  current_ = (current_ + 1) % kSlots;
  filled_ = 0;
  // Waiting here, and not on the GPU, keeps the queue short enough for a prompt cancel.
  slots_[current_].consumed.wait(call_);
}

void* SliceRing::add_bytes(const void* values, size_t bytes) {
  const DeviceBuffer<std::byte>& memory = slots_[current_].memory;
  if (bytes > memory.size() - filled_) throw std::logic_error("a slice is larger than its ring");
  std::byte* place = memory.data() + filled_;
  filled_ += round_up(bytes, kAlignment);
  device().staging().upload(call_, place, values, bytes, device().uploads());
  arrived_.record(device().uploads());
  arrived_.hold(device().compute());
  return place;
}

}  // namespace pgp::gpu
