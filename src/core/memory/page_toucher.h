#pragma once

#include <atomic>
#include <cstddef>
#include <thread>

#include "core/base/basics.h"

namespace pgp {

// Has the kernel fill fresh pages on a helper thread, ahead of the thread that writes to them. Page
// faults would otherwise take as long as the rest of a large read. It leaves the contents alone.
class PageToucher : Immovable {
 public:
  PageToucher(std::byte* begin, std::byte* end, size_t step);
  ~PageToucher();

 private:
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace pgp
