#include <atomic>
#include <thread>
#include <vector>

#include "core/exec/threads.h"
#include "support/errors.h"
#include "support/test_call.h"

namespace pgp::test {
namespace {

TEST(ParallelFor, RunsEveryTaskOnce) {
  TestCall call;
  for (size_t tasks = 0; tasks < 300; ++tasks) {
    std::vector<int> runs(tasks);
    call.parallel_for(tasks, [&](size_t task, unsigned thread) {
      runs[task] += thread < call.threads() ? 1 : 100;
    });
    ASSERT_EQ(runs, std::vector<int>(tasks, 1));
  }
}

TEST(ParallelFor, ALoopThatStartsAloneGetsThreadsOnceItLasts) {
  TestCall call;
  call.start_alone();
  std::atomic<bool> has_help = false;
  std::atomic<size_t> runs = 0;
  call.parallel_for(20'000, [&](size_t, unsigned thread) {
    ++runs;
    if (thread != 0) has_help = true;
    if (!has_help) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
  EXPECT_TRUE(has_help);
  EXPECT_EQ(runs, 20'000);
}

TEST(ParallelFor, Nests) {
  TestCall call;
  std::atomic<int> runs = 0;
  call.parallel_for(20, [&](size_t, unsigned outer) {
    call.parallel_for(5, [&](size_t, unsigned inner) { runs += inner == outer ? 1 : 0; });
  });
  EXPECT_EQ(runs, 100);
}

TEST(ParallelFor, AFailureStopsTheOtherThreads) {
  TestCall call;
  const auto fail_or_spin = [&](size_t task, unsigned) {
    if (task == 2) throw Error(ErrorCode::kBadValue, "bad");
    for (;;) call.check();
  };
  EXPECT_EQ(error_of([&] { call.parallel_for(3, fail_or_spin); }), ErrorCode::kBadValue);
  EXPECT_NO_THROW(call.check());
}

TEST(ParallelFor, ACancelStopsAllThreads) {
  TestCall call;
  call.cancel_after(1000);
  const auto spin = [&](size_t, unsigned) {
    for (;;) call.check();
  };
  EXPECT_THROW(call.parallel_for(3, spin), Cancelled);
}

}  // namespace
}  // namespace pgp::test
