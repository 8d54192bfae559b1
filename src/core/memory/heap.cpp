#include "core/memory/heap.h"

#include <malloc.h>

#include <atomic>
#include <cstdlib>

#include "core/base/basics.h"

namespace pgp {
namespace {

// The process has one heap, whichever calls run in it.
std::atomic<size_t> in_use = 0;
std::atomic<size_t> most_since_trim = 0;

}  // namespace

void* heap_allocate(size_t bytes, size_t alignment) {
  // A block this large may not fit the holes, and then grows the heap beside them.
  if (bytes >= 2 * kMiB) trim_heap();
  void* memory = alignment > alignof(std::max_align_t) ? std::aligned_alloc(alignment, bytes)
                                                       : std::malloc(bytes);
  if (memory == nullptr) return nullptr;
  if (const size_t now = in_use += bytes; now > most_since_trim) most_since_trim = now;
  return memory;
}

void heap_free(void* memory, size_t bytes) noexcept {
  std::free(memory);
  in_use -= bytes;
}

void trim_heap() noexcept {
  constexpr size_t kMostSlack = 16 * kMiB;
  if (most_since_trim > in_use + kMostSlack) release_heap();
}

void release_heap() noexcept {
  most_since_trim = in_use.load();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace pgp
