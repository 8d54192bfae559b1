#include <sys/mman.h>
#include <unistd.h>

#include "core/memory/buffer.h"
#include "core/memory/page_toucher.h"
#include "support/errors.h"
#include "support/test_call.h"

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
