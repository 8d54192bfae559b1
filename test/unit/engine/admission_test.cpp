#include "engine/run/admission.h"

#include <future>
#include <optional>

#include "core/exec/machine.h"
#include "engine/run/task.h"
#include "support/test_call.h"

namespace pgp::engine {
namespace {

// Calls in an engine with 64 MB, of which large calls may have 56.
class Crowd : public testing::Test {
 protected:
  struct Member : test::TestHost {
    Member(Runner& runner, SessionId id, bool waits_for_turn = false)
        : TestHost(test::On::kCpu),
          session(runner, id),
          call(runner.resources, {}, *this),
          task(session, call,
               {.device = {DeviceSetting::kCpu},
                .retries = waits_for_turn ? 1U : 0U,
                .waits_for_turn = waits_for_turn}) {
      task.begin();
    }
    ~Member() override { memory().refund(memory().drawn()); }

    MemoryBudget& memory() { return *call.memory(Location::kHost); }
    // Nothing if the bytes were granted, and otherwise whether to retry.
    std::optional<bool> take(size_t bytes) {
      try {
        memory().charge(bytes);
        return std::nullopt;
      } catch (const SharedLimitExceeded& error) {
        return task.ticket().may_fit_later(error);
      }
    }

    Session session;
    Call call;
    Task task;
  };

  struct SizedInput : Input {
    explicit SizedInput(size_t size) : memory(size) {}
    size_t bytes() const override { return memory.bytes(); }
    Buffer<char> memory;
  };

  Crowd() { runner.resources.host_memory->set_limit(64 * kMiB); }

  void keep(SessionId keeper, uint8_t key, size_t bytes) {
    const auto budget = std::make_shared<MemoryBudget>(runner.resources.host_memory);
    const BudgetScope charged(budget);
    runner.store.keep(keeper, {{key}, {}, Scope::kServer, 0},
                      {std::make_shared<SizedInput>(bytes), std::make_shared<Blob>()}, {});
  }

  Runner runner;
};

TEST_F(Crowd, SmallCallsHaveMemoryThatLargeOnesCannotTake) {
  Member large(runner, 1);
  EXPECT_EQ(large.memory().available(), 56 * kMiB);
  EXPECT_EQ(large.take(56 * kMiB), std::nullopt);
  Member small(runner, 2);
  EXPECT_EQ(small.memory().available(), 2 * kMiB);
  EXPECT_EQ(small.take(2 * kMiB), std::nullopt);
  EXPECT_EQ(small.take(1), true);
}

TEST_F(Crowd, OnlyACallThatWouldFitAloneIsRetried) {
  Member first(runner, 1);
  Member second(runner, 2);
  EXPECT_EQ(first.take(30 * kMiB), std::nullopt);
  EXPECT_EQ(second.take(54 * kMiB), true);
  EXPECT_EQ(second.take(55 * kMiB), false);
}

TEST_F(Crowd, ALargeCallEvictsInputsButNoCopyThatIsInUse) {
  keep(kNoSession, 1, 20 * kMiB);
  keep(7, 2, 20 * kMiB);
  Member large(runner, 1);
  EXPECT_EQ(large.memory().available(), 36 * kMiB);
  EXPECT_EQ(large.take(36 * kMiB), std::nullopt);
  EXPECT_EQ(large.take(1), false);
  EXPECT_TRUE(runner.store.has_key({1}));
  EXPECT_FALSE(runner.store.has_key({2}));
}

TEST_F(Crowd, ACallWhoseTurnItIsPreemptsLaterLargeCallsOnly) {
  Member retried(runner, 1, true);
  Member small(runner, 2);
  EXPECT_EQ(small.take(kMiB), std::nullopt);
  std::promise<void> has_grown;
  auto later = std::async(std::launch::async, [&] {
    Member large(runner, 3);
    EXPECT_EQ(large.take(40 * kMiB), std::nullopt);
    has_grown.set_value();
    while (!large.task.ticket().is_preempted()) std::this_thread::yield();
  });
  has_grown.get_future().wait();
  // On a busy machine the other call may take longer to end than this one waits.
  while (retried.take(40 * kMiB)) later.wait();
  EXPECT_FALSE(small.task.ticket().is_preempted());
}

TEST_F(Crowd, ACallWhoseTurnItIsIsRetriedIfItsRivalHasJustGone) {
  Member retried(runner, 1, true);
  const SharedLimitExceeded error({ErrorCode::kOutOfMemory, "too small"}, Demand::kLarge, true);
  const auto may_fit_later = [&] { return retried.task.ticket().may_fit_later(error); };
  EXPECT_EQ(Member(runner, 2).take(kMiB), std::nullopt);
  EXPECT_EQ(Member(runner, 1).take(40 * kMiB), std::nullopt);
  EXPECT_FALSE(may_fit_later());
  {
    Member rival(runner, 3);
    EXPECT_EQ(rival.take(40 * kMiB), std::nullopt);
    rival.memory().refund(40 * kMiB);
    EXPECT_TRUE(may_fit_later());
  }
  EXPECT_TRUE(may_fit_later());
}

TEST_F(Crowd, MemoryThatIsFreedWhileACallLooksForRivalsIsTaken) {
  struct LateRival : MemoryBudget::Evictor {
    explicit LateRival(Runner& engine) : member(std::make_unique<Member>(engine, 2)) {}
    bool evict_one(Location /*location*/, Demand /*demand*/) override { return false; }
    bool preempt_others(Location /*location*/) override {
      member.reset();
      return false;
    }
    std::unique_ptr<Member> member;
  };
  // Calls on one thread have to end in the reverse order of their start.
  Member retried(runner, 1, true);
  LateRival rival(runner);
  retried.memory().set_evictor(&rival);
  EXPECT_EQ(rival.member->take(40 * kMiB), std::nullopt);
  EXPECT_EQ(retried.take(40 * kMiB), std::nullopt);
}

TEST_F(Crowd, TheSearchesOfAFailedPassWaitAgainAndAreAnswered) {
  const SizedInput rows(kMiB);
  struct Search : Batcher::Request {
    bool is_answered = false;
  };
  std::atomic<bool> has_failed = false;
  const auto pass = [&](std::span<Batcher::Request* const> batch) {
    if (batch.size() > 1 && !has_failed.exchange(true)) throw std::bad_alloc();
    for (Batcher::Request* each : batch) static_cast<Search*>(each)->is_answered = true;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  std::atomic<int> failures = 0;
  const auto search = [&](SessionId id) {
    while (!has_failed) {
      Member member(runner, id);
      const auto own = std::make_shared<Search>();
      try {
        EXPECT_TRUE(runner.batcher.answer(member.task, rows, {}, own, pass));
        EXPECT_TRUE(own->is_answered);
      } catch (const std::bad_alloc&) {
        ++failures;
      }
    }
  };
  std::vector<std::future<void>> searching;
  for (SessionId id = 1; id <= 4; ++id) {
    searching.push_back(std::async(std::launch::async, search, id));
  }
  searching.clear();
  EXPECT_EQ(failures, 1);
}

TEST_F(Crowd, BusyClientsComeToShareEveryLongPass) {
  constexpr size_t kClients = 4;
  const SizedInput rows(kMiB);
  std::atomic<size_t> passes = 0;
  std::atomic<size_t> full_passes = 0;
  const auto pass = [&](std::span<Batcher::Request* const> batch) {
    ++passes;
    full_passes += batch.size() == kClients ? 1 : 0;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  };
  const auto search = [&](SessionId id) {
    while (full_passes < 3 && passes < 200) {
      Member member(runner, id);
      runner.batcher.answer(member.task, rows, {}, std::make_shared<Batcher::Request>(), pass);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  };
  std::vector<std::future<void>> searching;
  for (SessionId id = 1; id <= kClients; ++id) {
    searching.push_back(std::async(std::launch::async, search, id));
  }
  searching.clear();
  EXPECT_GE(full_passes, 3U);
}

TEST_F(Crowd, ALoneSearchHasTheThreadsOfTheLastPass) {
  const SizedInput rows(kMiB);
  unsigned most_threads_alone = 0;
  const auto search = [&](SessionId id) {
    Member member(runner, id);
    member.call.set_threads(1);
    const auto pass = [&](std::span<Batcher::Request* const> batch) {
      if (batch.size() == 1)
        most_threads_alone = std::max(most_threads_alone, member.call.threads());
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    };
    runner.batcher.answer(member.task, rows, {}, std::make_shared<Batcher::Request>(), pass);
  };
  search(1);
  EXPECT_EQ(most_threads_alone, 1U);
  // On a busy machine the second search may not arrive during the first.
  const unsigned of_both = std::min(available_cores(), 2U);
  for (int tries = 0; tries < 100 && most_threads_alone < of_both; ++tries) {
    const auto other = std::async(std::launch::async, search, 2);
    search(1);
  }
  EXPECT_EQ(most_threads_alone, of_both);
}

// One resident input, which cannot go while a call uses it.
struct OneInput : MemoryBudget::Evictor {
  explicit OneInput(MemoryBudget& budget) : memory(budget) {
    memory.set_evictor(this);
    memory.charge(8 * kMiB);
  }
  bool evict_one(Location /*location*/, Demand /*demand*/) override {
    const size_t bytes = is_in_use ? 0 : memory.used();
    memory.refund(bytes);
    return bytes > 0;
  }

  MemoryBudget& memory;
  bool is_in_use = false;
};

TEST(Admission, ALoweredLimitHoldsAtOnceOrWhenTheCallEnds) {
  for (const Location location : {Location::kHost, Location::kGpu}) {
    for (const bool is_in_use : {false, true}) {
      Runner runner;
      OneInput input(runner.resources.memory(location));
      Session session(runner, 1);
      test::TestCall call;
      {
        const Task task(session, call, {});
        input.is_in_use = is_in_use;
        runner.resources.host_memory->set_limit(kMiB);
        runner.resources.host_memory->shrink_to_limit();
        runner.gpus.set_memory_limit(kMiB);
        EXPECT_EQ(input.memory.used(), is_in_use ? 8 * kMiB : 0);
        input.is_in_use = false;
      }
      EXPECT_EQ(input.memory.used(), 0);
    }
  }
}

}  // namespace
}  // namespace pgp::engine
