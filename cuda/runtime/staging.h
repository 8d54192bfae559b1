// Copies between ordinary host memory and the GPU.
#pragma once

#include <array>
#include <cstddef>

#include "cuda/runtime/context.h"

namespace pgp::gpu {

class PinnedMemory : Immovable {
 public:
  PinnedMemory(const Context& context, size_t bytes);
  ~PinnedMemory();

  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  const Context& context_;
  void* data_ = nullptr;
};

// A small ring of pinned buffers. Pinning costs a millisecond for each MiB, and a copy from memory
// that is not pinned is ten times slower, so everything passes through such a ring. One call at a
// time uses each.
class Staging : Immovable {
 public:
  Staging(const Context& context, size_t slot_bytes);

  size_t bytes() const { return kSlots * slot_bytes_; }

  // Queues the copy on `stream`, and returns as soon as `from` may be changed.
  void upload(Call& call, void* to, const void* from, size_t bytes, const Stream& stream);
  // Copies after the work queued on `stream`, and returns when the bytes have arrived.
  void download(Call& call, void* to, const void* from, size_t bytes, const Stream& stream);

 private:
  static constexpr size_t kSlots = 4;

  // Waits until the GPU is done with the oldest slot, and returns its number.
  size_t take_slot(Call& call);
  std::byte* memory_of(size_t slot) const { return pinned_.data() + slot * slot_bytes_; }

  const Context& context_;
  size_t slot_bytes_;
  PinnedMemory pinned_;
  std::array<Event, kSlots> copied_;
  size_t next_slot_ = 0;
};

}  // namespace pgp::gpu
