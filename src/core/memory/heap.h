// Memory that does not lie on huge pages. What is freed is kept for reuse, within one bound for the
// whole process.
#pragma once

#include <cstddef>

namespace pgp {

// `bytes` is a multiple of `alignment`, which is at most a page. Returns null if the system
// refuses.
void* heap_allocate(size_t bytes, size_t alignment);
void heap_free(void* memory, size_t bytes) noexcept;

// Gives freed small blocks back to the system if there are many. Call this before mapping more
// memory.
void trim_heap() noexcept;
// Gives back all that is freed, however little.
void release_heap() noexcept;

}  // namespace pgp
