#include <thread>

#include "engine/fixture.h"

namespace pgp::engine {
namespace {

class TwoEnds : public testing::Test {
 protected:
  TwoEnds() {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    near = std::make_unique<Channel>(Descriptor(ends[0]));
    far = std::make_unique<Channel>(Descriptor(ends[1]));
    far->write_new_ring();
    near->read_ring();
  }

  static void count_up(Buffer<uint32_t>& numbers, uint32_t first, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) numbers.push_back(first + i);
  }

  static bool counts_up(const Buffer<uint32_t>& numbers, uint32_t first, uint32_t count) {
    return numbers.size() == count &&
           std::ranges::all_of(numbers, [&](uint32_t number) { return number == first++; });
  }

  std::unique_ptr<Channel> near;
  std::unique_ptr<Channel> far;
};

// Some are short enough for the socket, and some outgrow their slot.
TEST_F(TwoEnds, ArraysArriveWholeWhetherLentOrCopied) {
  constexpr uint32_t kArrays = 300;
  const auto size_of = [](uint32_t seed) { return uint32_t(std::mt19937(seed)() % 90'000); };
  const std::jthread reader([&] {
    for (uint32_t i = 0; i < kArrays; ++i) {
      if (i % 100 == 0) std::this_thread::sleep_for(2 * Channel::kIdleEvery);
      EXPECT_TRUE(counts_up(far->next<Buffer<uint32_t>>(), i, size_of(i))) << i;
    }
  });
  for (uint32_t i = 0; i < kArrays; ++i) {
    Buffer<uint32_t> numbers;
    if (i % 3 != 0) numbers.clear(near->lend());
    count_up(numbers, i, size_of(i));
    near->put(numbers);
  }
  near->flush();
}

TEST_F(TwoEnds, AReplyLeavesALentSlotAlone) {
  Buffer<uint32_t> held;
  held.clear(near->lend());
  count_up(held, 7, 60'000);
  const std::jthread replier([&] {
    Buffer<uint32_t> reply;
    count_up(reply, 1, 1'000'000);
    far->put(reply);
    far->flush();
  });
  EXPECT_TRUE(counts_up(near->next<Buffer<uint32_t>>(), 1, 1'000'000));
  EXPECT_TRUE(counts_up(held, 7, 60'000));
}

TEST_F(TwoEnds, ALoanOutlivesItsChannel) {
  Buffer<uint32_t> held;
  held.clear(near->lend());
  near = nullptr;
  far = nullptr;
  count_up(held, 7, 100'000);
  EXPECT_TRUE(counts_up(held, 7, 100'000));
}

}  // namespace
}  // namespace pgp::engine
