#include "cuda/runtime/staging.h"

#include <algorithm>
#include <cstring>

#include "cuda/runtime/check.h"

namespace pgp::gpu {
namespace {

// One thread copies at a quarter of what the bus carries.
void copy_on_threads(Call& call, std::byte* to, const std::byte* from, size_t bytes) {
  call.parallel_ranges(bytes, 256 * kKiB, [&](size_t begin, size_t end, unsigned) {
    std::memcpy(to + begin, from + begin, end - begin);
  });
}

}  // namespace

Staging::Staging() {
  void* pinned = nullptr;
  check(cudaMallocHost(&pinned, kSlots * kSlotBytes), "pinning host memory");
  pinned_ = static_cast<std::byte*>(pinned);
}

Staging::~Staging() { cudaFreeHost(pinned_); }

size_t Staging::take_slot(Call& call) {
  const size_t slot = next_slot_++ % kSlots;
  copied_[slot].wait(call);
  return slot;
}

void Staging::upload(Call& call, void* to, const void* from, size_t bytes, const Stream& stream) {
  for (size_t done = 0; done < bytes; done += kSlotBytes) {
    const size_t piece = std::min(kSlotBytes, bytes - done);
    const size_t slot = take_slot(call);
    copy_on_threads(call, memory_of(slot), static_cast<const std::byte*>(from) + done, piece);
    check(cudaMemcpyAsync(static_cast<std::byte*>(to) + done, memory_of(slot), piece,
                          cudaMemcpyHostToDevice, stream),
          "copying to the GPU");
    copied_[slot].record(stream);
  }
}

void Staging::download(Call& call, void* to, const void* from, size_t bytes, const Stream& stream) {
  const auto request = [&](size_t offset) {
    const size_t slot = take_slot(call);
    check(cudaMemcpyAsync(memory_of(slot), static_cast<const std::byte*>(from) + offset,
                          std::min(kSlotBytes, bytes - offset), cudaMemcpyDeviceToHost, stream),
          "copying from the GPU");
    copied_[slot].record(stream);
    return slot;
  };
  size_t coming = bytes > 0 ? request(0) : 0;
  for (size_t done = 0; done < bytes; done += kSlotBytes) {
    const size_t slot = coming;
    if (done + kSlotBytes < bytes) coming = request(done + kSlotBytes);
    copied_[slot].wait(call);
    copy_on_threads(call, static_cast<std::byte*>(to) + done, memory_of(slot),
                    std::min(kSlotBytes, bytes - done));
  }
}

}  // namespace pgp::gpu
