#include "cuda/runtime/slice_ring.h"

#include <stdexcept>

namespace pgp::gpu {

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
