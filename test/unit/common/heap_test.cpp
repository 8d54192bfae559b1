#include "core/memory/heap.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <latch>
#include <mutex>
#include <random>
#include <thread>

#include "core/memory/buffer.h"

namespace pgp::test {
namespace {

size_t resident_bytes() {
  size_t mapped_pages = 0;
  size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * getpagesize();
}

TEST(Heap, KeepsLittleOfWhatManyThreadsHaveFreed) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer holds memory of its own";
#endif
  constexpr int kThreads = 32;
  release_heap();
  const size_t before = resident_bytes();
  std::mutex one_at_a_time;
  // A thread that has ended would pass its arena of malloc's on to the next.
  std::latch all_done(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      {
        const std::lock_guard lock(one_at_a_time);
        { const Vector<char> large(7 * kMiB, 1); }
        std::vector<Buffer<char>> blocks(4);
        for (Buffer<char>& block : blocks) block.assign(kMiB, 1);
      }
      all_done.arrive_and_wait();
    });
  }
  threads.clear();
  EXPECT_LT(resident_bytes(), before + 32 * kMiB);
  release_heap();
  EXPECT_LT(resident_bytes(), before + 8 * kMiB);
}

TEST(Heap, GivesNoBlockToTwoOwners) {
  const auto churn = [](char mark) {
    std::mt19937 random(mark);
    std::vector<Vector<char>> held(6);
    for (int step = 0; step < 300; ++step) {
      Vector<char>& block = held[random() % held.size()];
      ASSERT_EQ(std::ranges::count(block, mark), std::ssize(block));
      const size_t least = (64 * kKiB) << (random() % 6);
      block = Vector<char>(least + random() % least, mark);
      if (step % 100 == 0) release_heap();
    }
  };
  std::vector<std::jthread> threads;
  for (char mark = 1; mark <= 4; ++mark) threads.emplace_back(churn, mark);
}

}  // namespace
}  // namespace pgp::test
