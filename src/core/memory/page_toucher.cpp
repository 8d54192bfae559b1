#include "core/memory/page_toucher.h"

#include <sys/mman.h>

#include "core/exec/threads.h"

namespace pgp {
namespace {

// MADV_POPULATE_WRITE, which older C libraries do not name and kernels before 5.14 refuse.
constexpr int kPopulateWrite = 23;

}  // namespace

PageToucher::PageToucher(std::byte* begin, std::byte* end, size_t step, unsigned threads)
    : end_(end), next_(begin), threads_(threads) {
  for (std::thread& thread : threads_) {
    thread = start_thread([this, step] {
      for (std::byte* page = nullptr; (page = next_.fetch_add(std::ptrdiff_t(step))) < end_;) {
        if (madvise(page, step, kPopulateWrite) != 0) return;
      }
    });
  }
}

PageToucher::~PageToucher() {
  next_ = end_;
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

}  // namespace pgp
