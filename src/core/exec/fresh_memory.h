// Threads that write to a fresh huge page at once each have the kernel clear one, and all but one
// in vain. So memory that they will write all over is first touched a page to a thread.
#pragma once

#include <span>

#include "core/exec/call.h"
#include "core/memory/page_toucher.h"

namespace pgp {

template <class T>
void touch_on_threads(Call& call, std::span<T> values) {
  const std::span<std::byte> memory = std::as_writable_bytes(values);
  if (memory.size() < kHugePage || call.threads() == 1) return;
  call.parallel_ranges(memory.size(), kHugePage, [&](size_t begin, size_t end, unsigned) {
    touch_pages(memory.subspan(begin, end - begin));
  });
}

}  // namespace pgp
