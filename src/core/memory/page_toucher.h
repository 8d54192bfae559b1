#pragma once

#include <atomic>
#include <cstddef>
#include <thread>
#include <vector>

#include "core/base/basics.h"

namespace pgp {

// Has the kernel fill fresh pages on helper threads, ahead of whoever writes to them. Page
// faults would otherwise take as long as the rest of a large read. It leaves the contents alone.
class PageToucher : Immovable {
 public:
  PageToucher(std::byte* begin, std::byte* end, size_t step, unsigned threads);
  ~PageToucher();

 private:
  std::byte* end_;
  std::atomic<std::byte*> next_;
  std::vector<std::thread> threads_;
};

}  // namespace pgp
