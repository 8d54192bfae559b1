// Feeds the GPU an input that is not resident, one slice at a time.
#pragma once

#include <array>
#include <span>

#include "cuda/runtime/device_buffer.h"

namespace pgp::gpu {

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
