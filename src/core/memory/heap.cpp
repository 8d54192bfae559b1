// Small blocks come from malloc. Larger ones do not, since malloc would keep megabytes of them in
// each thread's arena, where no other thread finds them and malloc_trim does not always reach.
#include "core/memory/heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <span>

#include "core/base/basics.h"
#include "core/exec/threads.h"

namespace pgp {
namespace {

constexpr size_t kLeastMapped = 128 * kKiB;
constexpr size_t kMostSpare = 16 * kMiB;
constexpr size_t kMostSlack = 8 * kMiB;

// AddressSanitizer guards only what malloc gives.
bool is_mapped([[maybe_unused]] size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
  return false;
#else
  return bytes >= kLeastMapped;
#endif
}

// Eight sizes to each doubling, so that a freed block soon finds a taker.
size_t mapped_size(size_t bytes) { return round_up(bytes, std::bit_floor(bytes) / 8); }

// Freed mappings, whose pages the next owner need not fault in.
class SpareBlocks {
 public:
  // Takes the newest block of that size, or returns null.
  void* take(size_t size) {
    const std::lock_guard lock(lock_);
    for (size_t i = count_; i-- > 0;) {
      if (blocks_[i].size() == size) return remove(i).data();
    }
    return nullptr;
  }

  void keep(std::span<std::byte> block) {
    for (std::unique_lock lock(lock_);; lock.lock()) {
      if (bytes_ + block.size() <= kMostSpare) {
        blocks_[count_++] = block;
        bytes_ += block.size();
        return;
      }
      unlock_and_unmap_oldest(lock);
    }
  }

  void release() {
    for (std::unique_lock lock(lock_); count_ > 0; lock.lock()) unlock_and_unmap_oldest(lock);
  }

 private:
  std::span<std::byte> remove(size_t index) {
    const std::span block = blocks_[index];
    std::shift_left(blocks_.begin() + index, blocks_.begin() + count_--, 1);
    bytes_ -= block.size();
    return block;
  }

  void unlock_and_unmap_oldest(std::unique_lock<SpinLock>& lock) {
    const std::span oldest = remove(0);
    lock.unlock();
    munmap(oldest.data(), oldest.size());
  }

  SpinLock lock_;
  std::array<std::span<std::byte>, kMostSpare / kLeastMapped> blocks_;  // the oldest first
  size_t count_ = 0;
  size_t bytes_ = 0;
};

// The process has one heap, whichever calls run in it.
constinit SpareBlocks spare_blocks;
std::atomic<size_t> small_in_use = 0;
std::atomic<size_t> most_since_trim = 0;

void* map_block(size_t size) {
  if (void* spare = spare_blocks.take(size)) return spare;
  trim_heap();
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

void unmap_block(void* memory, size_t size) {
  if (size <= kMostSpare / 2) {
    spare_blocks.keep({static_cast<std::byte*>(memory), size});
  } else {
    munmap(memory, size);
  }
}

void release_small_blocks() {
  most_since_trim = small_in_use.load();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace

void* heap_allocate(size_t bytes, size_t alignment) {
  if (is_mapped(bytes)) return map_block(mapped_size(bytes));
  void* memory = alignment > alignof(std::max_align_t) ? std::aligned_alloc(alignment, bytes)
                                                       : std::malloc(bytes);
  if (memory == nullptr) return nullptr;
  if (const size_t now = small_in_use += bytes; now > most_since_trim) most_since_trim = now;
  return memory;
}

void heap_free(void* memory, size_t bytes) noexcept {
  if (is_mapped(bytes)) return unmap_block(memory, mapped_size(bytes));
  std::free(memory);
  small_in_use -= bytes;
}

void trim_heap() noexcept {
  if (most_since_trim > small_in_use + kMostSlack) release_small_blocks();
}

void release_heap() noexcept {
  spare_blocks.release();
  release_small_blocks();
}

}  // namespace pgp
