// Having the kernel fill fresh pages ahead of whoever writes to them. Page faults would otherwise
// take as long as the rest of a large read.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <thread>

#include "core/base/basics.h"

namespace pgp {

inline constexpr size_t kHugePage = 2 * kMiB;

// Faults the pages in. Their contents stay as they are, even while another thread writes them.
void touch_pages(std::span<std::byte> memory);

// Runs touch_pages() on a helper thread, until all are touched or the toucher is destroyed.
class PageToucher : Immovable {
 public:
  explicit PageToucher(std::span<std::byte> huge_pages);
  ~PageToucher();

 private:
  std::atomic<bool> is_stopped_ = false;
  std::thread thread_;
};

}  // namespace pgp
