#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>

#include "core/memory/buffer.h"
#include "core/memory/page_toucher.h"
#include "support/errors.h"
#include "support/test_call.h"

#ifndef __SANITIZE_THREAD__
namespace {
int mremaps_to_fail = 0;
}

// Stands in for the C library's. Linux unmaps a fixed target before it finds that it cannot go on.
extern "C" void* mremap(void* from, size_t size, size_t new_size, int flags, ...) noexcept {
  va_list rest;
  va_start(rest, flags);
  void* to = (flags & MREMAP_FIXED) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  if (to == nullptr || mremaps_to_fail == 0) {
    return reinterpret_cast<void*>(syscall(SYS_mremap, from, size, new_size, flags, to));
  }
  --mremaps_to_fail;
  munmap(to, new_size);
  return MAP_FAILED;
}

TEST(Buffer, IsCopiedWhereItsPagesCannotBeMoved) {
  pgp::Buffer<char> values(pgp::kHugePage, 'x');
  mremaps_to_fail = 1;
  values.resize(4 * pgp::kHugePage);
  EXPECT_EQ(mremaps_to_fail, 0);
  values.back() = 'y';
  EXPECT_EQ(std::count(values.begin(), values.begin() + pgp::kHugePage, 'x'), pgp::kHugePage);
}
#endif

namespace pgp::test {
namespace {

TEST(Buffer, KeepsItsValuesWhileItGrowsPastHugePages) {
  Buffer<uint32_t> values;
  for (uint32_t i = 0; i < 3'000'000; ++i) values.push_back(i);
  values.resize(1'000'000);
  values.shrink_to_fit();
  EXPECT_EQ(values.bytes(), 4 * kMiB);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(values.data()) % MemoryBlock::kAlignment, 0U);
  for (uint32_t i = 0; i < values.size(); ++i) ASSERT_EQ(values[i], i);
}

TEST(TouchPages, FillsFreshPagesAndLeavesTheOthersAlone) {
  const TestCall call;
  Buffer<std::byte> memory(4 * kHugePage);
  const std::span written = std::span(memory).first(kHugePage);
  std::ranges::fill(written, std::byte{0xA5});
  std::vector<unsigned char> is_resident(memory.size() / getpagesize());
  const auto resident_pages = [&]() -> size_t {
    EXPECT_EQ(mincore(memory.data(), memory.size(), is_resident.data()), 0);
    return std::ranges::count(is_resident, 1);
  };
  ASSERT_LT(resident_pages(), is_resident.size());
  touch_pages(memory);
  EXPECT_EQ(resident_pages(), is_resident.size());
  EXPECT_EQ(std::ranges::count(written, std::byte{0xA5}), std::ssize(written));
}

TEST(MemoryBudget, RefusesWhatPassesTheLimitAndRefundsTheRest) {
  const TestCall call;
  const size_t before = host_memory().used();
  {
    const ScopedLimit limit(host_memory(), kMiB);
    const Buffer<char> fits(kMiB / 2);
    EXPECT_EQ(error_of([] { return Buffer<char>(kMiB); }), ErrorCode::kOutOfMemory);
    EXPECT_EQ(error_of([] { return Vector<char>(kMiB); }), ErrorCode::kOutOfMemory);
    EXPECT_EQ(error_of([] { return Buffer<double>(SIZE_MAX / 4); }), ErrorCode::kOutOfMemory);
    EXPECT_EQ(host_memory().available(), kMiB / 2);
  }
  EXPECT_EQ(host_memory().used(), before);
}

}  // namespace
}  // namespace pgp::test
