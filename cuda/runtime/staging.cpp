#include "cuda/runtime/staging.h"

#include <algorithm>
#include <cstring>

#include "core/exec/fresh_memory.h"

namespace pgp::gpu {
namespace {

// One thread copies at a quarter of what the bus carries.
void copy_on_threads(Call& call, std::byte* to, const std::byte* from, size_t bytes) {
  call.parallel_ranges(bytes, 256 * kKiB, [&](size_t begin, size_t end, unsigned) {
    std::memcpy(to + begin, from + begin, end - begin);
  });
}

}  // namespace

PinnedMemory::PinnedMemory(const Context& context, size_t bytes) : context_(context) {
  context.run("pinning host memory", [&] { return cudaMallocHost(&data_, bytes); });
}

PinnedMemory::~PinnedMemory() {
  context_.try_run([this] { return cudaFreeHost(data_); });
}

Staging::Staging(const Context& context, size_t slot_bytes)
    : context_(context),
      slot_bytes_(slot_bytes),
      pinned_(context, bytes()),
      copied_{Event(context), Event(context), Event(context), Event(context)} {}

size_t Staging::take_slot(Call& call) {
  const size_t slot = next_slot_++ % kSlots;
  copied_[slot].wait(call);
  return slot;
}

void Staging::upload(Call& call, void* to, const void* from, size_t bytes, const Stream& stream) {
  for (size_t done = 0; done < bytes; done += slot_bytes_) {
    const size_t chunk = std::min(slot_bytes_, bytes - done);
    const size_t slot = take_slot(call);
    copy_on_threads(call, memory_of(slot), static_cast<const std::byte*>(from) + done, chunk);
    context_.run("copying to the GPU", [&] {
      return cudaMemcpyAsync(static_cast<std::byte*>(to) + done, memory_of(slot), chunk,
                             cudaMemcpyHostToDevice, stream);
    });
    copied_[slot].record(stream);
  }
}

void Staging::download(Call& call, void* to, const void* from, size_t bytes, const Stream& stream) {
  const auto request = [&](size_t offset) {
    const size_t slot = take_slot(call);
    context_.run("copying from the GPU", [&] {
      return cudaMemcpyAsync(memory_of(slot), static_cast<const std::byte*>(from) + offset,
                             std::min(slot_bytes_, bytes - offset), cudaMemcpyDeviceToHost, stream);
    });
    copied_[slot].record(stream);
    return slot;
  };
  size_t coming = bytes > 0 ? request(0) : 0;
  touch_on_threads(call, std::span(static_cast<std::byte*>(to), bytes));
  for (size_t done = 0; done < bytes; done += slot_bytes_) {
    const size_t slot = coming;
    if (done + slot_bytes_ < bytes) coming = request(done + slot_bytes_);
    copied_[slot].wait(call);
    copy_on_threads(call, static_cast<std::byte*>(to) + done, memory_of(slot),
                    std::min(slot_bytes_, bytes - done));
  }
}

}  // namespace pgp::gpu
