// Copies between ordinary host memory and the GPU.
#pragma once

#include <array>
#include <cstddef>

#include "cuda/runtime/stream.h"

namespace pgp::gpu {

// A small ring of pinned buffers. Pinning costs a millisecond for each MiB, and a copy from memory
// that is not pinned is ten times slower, so everything passes through here.
class Staging : Immovable {
 public:
  Staging();
  ~Staging();

  // Queues the copy on `stream`, and returns as soon as `from` may be changed.
  void upload(Call& call, void* to, const void* from, size_t bytes, const Stream& stream);
  // Copies after the work queued on `stream`, and returns when the bytes have arrived.
  void download(Call& call, void* to, const void* from, size_t bytes, const Stream& stream);

 private:
  static constexpr size_t kSlots = 4;
  static constexpr size_t kSlotBytes = 4 * kMiB;

  // Waits until the GPU is done with the oldest slot, and returns its number.
  size_t take_slot(Call& call);
  std::byte* memory_of(size_t slot) const { return pinned_ + slot * kSlotBytes; }

  std::array<Event, kSlots> copied_;
  std::byte* pinned_ = nullptr;
  size_t next_slot_ = 0;
};

}  // namespace pgp::gpu
