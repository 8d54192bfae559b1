#include "core/memory/page_toucher.h"

#include <sys/mman.h>

#include "core/exec/threads.h"

namespace pgp {
namespace {

// MADV_POPULATE_WRITE, which older C libraries do not name and kernels before 5.14 refuse.
constexpr int kPopulateWrite = 23;

}  // namespace

PageToucher::PageToucher(std::byte* begin, std::byte* end, size_t step)
    : thread_(start_thread([this, begin, end, step] {
        for (std::byte* page = begin; page < end && !stopping_; page += step) {
          if (madvise(page, step, kPopulateWrite) != 0) return;
        }
      })) {}

PageToucher::~PageToucher() {
  stopping_ = true;
  if (thread_.joinable()) thread_.join();
}

}  // namespace pgp
