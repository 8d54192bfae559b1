// Small blocks come from malloc, which keeps what is freed. This bounds how much it keeps.
#pragma once

#include <cstddef>

namespace pgp {

// `bytes` is a multiple of `alignment`. Returns null if the system refuses.
void* heap_allocate(size_t bytes, size_t alignment);
void heap_free(void* memory, size_t bytes) noexcept;

// Gives the freed memory back to the system if there is much of it. Call it before mapping more.
void trim_heap() noexcept;
// The same, however little there is.
void release_heap() noexcept;

}  // namespace pgp
