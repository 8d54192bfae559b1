// Asking for memory before it is needed. The addresses need not be valid.
#pragma once

#include <algorithm>

#include "core/base/basics.h"

namespace pgp {

enum class Need { kSoon = 3, kLater = 2 };

template <Need kNeed = Need::kSoon>
void prefetch(const void* address) {
  __builtin_prefetch(address, 0, static_cast<int>(kNeed));
  // Without this statement, GCC drops a loop or a function that only prefetches, as having no
  // effect.
  asm volatile("");
}

// The CPU reads ahead by itself beyond the first kB.
template <Need kNeed = Need::kSoon>
void prefetch_bytes(uintptr_t address, size_t bytes) {
  constexpr size_t kLine = 64;
  const uintptr_t end = address + std::min<size_t>(bytes, kKiB);
  for (address -= address % kLine; address < end; address += kLine) {
    prefetch<kNeed>(reinterpret_cast<const void*>(address));
  }
}

}  // namespace pgp
