#include "core/memory/page_toucher.h"

#include "core/exec/threads.h"

namespace pgp {

// MADV_POPULATE_WRITE would hold a lock that keeps the process's other threads from mapping memory.
__attribute__((no_sanitize("thread"))) void touch_pages(std::span<std::byte> memory) {
  constexpr size_t kSmallestPage = 4 * kKiB;
  for (size_t position = 0; position < memory.size(); position += kSmallestPage) {
    __atomic_fetch_or(reinterpret_cast<volatile char*>(&memory[position]), 0, __ATOMIC_RELAXED);
  }
}

PageToucher::PageToucher(std::span<std::byte> huge_pages)
    : thread_(start_thread([this, huge_pages] {
        for (size_t done = 0; done < huge_pages.size() && !is_stopped_; done += kHugePage) {
          touch_pages(huge_pages.subspan(done, kHugePage));
        }
      })) {}

PageToucher::~PageToucher() {
  is_stopped_ = true;
  if (thread_.joinable()) thread_.join();
}

}  // namespace pgp
