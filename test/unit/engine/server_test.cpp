// Calls side by side in one process: on one thread pool, one store and one GPU.
#include <future>
#include <set>

#include "engine/fixture.h"
#include "support/errors.h"

namespace pgp::engine {
namespace {

using test::On;

constexpr ReadIdentity kIdentity{{1}, {2}, Scope::kServer, 0};

class SideBySide : public testing::TestWithParam<On> {
 protected:
  void SetUp() override {
    if (GetParam() == On::kGpu) {
      SKIP_WITHOUT_GPU();
    }
  }

  static TaskSettings settings(size_t limit = kGiB) { return settings_for(GetParam(), limit); }

  template <class Work>
  static void on_threads(unsigned count, const Work& work) {
    std::vector<std::future<void>> running;
    for (unsigned i = 0; i < count; ++i) running.push_back(std::async(std::launch::async, work, i));
    for (std::future<void>& each : running) each.get();
  }

  // The counts of what a call mines, of one family or the other.
  std::vector<uint64_t> mine(SessionId session, unsigned kind) {
    Client client(server, session, settings());
    const PatternList found =
        kind % 2 == 0 ? client.run(MineItemsets{
                            client.run(random_baskets(20000, 30, kind)).id, {{}, 20}, {}, {}})
                      : client.run(MineEpisodes{client.run(random_log(20000, 8, kind)).log.id,
                                                episodes_within(5, 30)});
    EXPECT_EQ(client.usage.work.used_gpu, GetParam() == On::kGpu);
    std::vector<uint64_t> counts;
    for (size_t i = 0; i < found.size(); ++i) counts.push_back(found[i].count);
    return counts;
  }

  Server server{{}, [] { return false; }};
};
INSTANTIATE_TEST_SUITE_P(Engine, SideBySide, testing::Values(On::kCpu, On::kGpu));

TEST_P(SideBySide, EachCallGetsTheAnswerThatItGetsAlone) {
  const std::vector alone{mine(1, 0), mine(1, 1), mine(1, 2), mine(1, 3)};
  ASSERT_GT(alone[0].size(), 400U);
  ASSERT_GT(alone[1].size(), 400U);
  on_threads(6, [&](unsigned thread) {
    for (unsigned kind = thread; kind < thread + 3; ++kind) {
      EXPECT_EQ(mine(thread + 1, kind % 4), alone[kind % 4]);
    }
  });
}

TEST_P(SideBySide, OneCallReadsAnInputAndAllSearchIt) {
  std::atomic<int> reads = 0;
  on_threads(8, [&](unsigned thread) {
    for (size_t step = 1; step <= 30; ++step) {
      Client client(server, thread + 1, settings());
      std::optional<InputId> table = client.run(Open{kIdentity}).input;
      if (!table) {
        ++reads;
        client.run(append_of(ramp(9000, 32)));
        table = client.run(build_of(ramp(1000, 32, 9000))).id;
        client.run(Keep{*table, kIdentity, {}, Buffer<std::byte>(kMiB, std::byte{7})});
      }
      const auto target = static_cast<int64_t>(thread * 1000 + step * 9);
      const match::Matches found =
          client.run(MatchPattern{*table, match::Residency::kResident,
                                  nearest_to(static_cast<double>(target) + 0.25, 32, step)});
      ASSERT_EQ(found.rows.size(), step);
      EXPECT_EQ(found.rows[0].id, target);
    }
  });
  EXPECT_EQ(reads, 1);
  const Open::Result opened = Client(server, 1, settings()).run(Open{kIdentity});
  EXPECT_EQ(std::ranges::count(opened.metadata->bytes(), std::byte{7}), kMiB);
}

TEST_P(SideBySide, WorkersFeedOneTable) {
  Client leader(server, 1, settings());
  const uint64_t ticket = leader.run(OpenFeed{0, 250000});
  on_threads(4, [&](unsigned thread) {
    Client worker(server, thread + 2, settings());
    for (size_t slice = thread; slice < 80; slice += 4) {
      EXPECT_TRUE(
          worker.run(FeedColumns{ticket, thread, 500, {.features = ramp(500, 100, slice * 500)}}));
    }
  });
  EXPECT_EQ(leader.run(CloseFeed{}).rows, 40000U);
  const InputId table = leader.run(build_of(ramp(0, 100))).id;
  const match::Matches all = leader.run(
      MatchPattern{table, match::Residency::kTransient, nearest_to(0, 100, match::kEveryRow)});
  ASSERT_EQ(all.rows.size(), 40000U);
  for (size_t i = 0; i < all.rows.size(); ++i) {
    ASSERT_EQ(all.rows[i], (match::Match{10.0 * static_cast<double>(i), static_cast<int64_t>(i)}));
  }
  EXPECT_FALSE(leader.run(FeedColumns{ticket, 0, 1, {.features = ramp(1, 100)}}));
}

TEST_P(SideBySide, ClosingAFeedNumbersEachValueOnce) {
  constexpr size_t kKeys = 50000;
  Client leader(server, 1, settings());
  const uint64_t ticket = leader.run(OpenFeed{1});
  // Every worker gives each basket the item of its own number, and meets the keys in its own order.
  on_threads(3, [&](unsigned thread) {
    FeedColumns job{ticket, thread, kKeys, {}, std::vector<ValueImages>(1)};
    for (Code i = 0; i < kKeys; ++i) {
      job.new_values[0].push_back(std::to_string((i + 777 * thread) % kKeys));
      job.slice.runs.push_back({i, 1});
      job.slice.items.push_back(thread);
    }
    EXPECT_TRUE(Client(server, thread + 2, settings()).run(job));
  });
  CloseFeed close{std::vector<ValueImages>(1)};
  close.known_values[0].push_back("42");
  const CloseFeed::Result fed = leader.run(close);
  EXPECT_EQ(fed.rows, 3 * kKeys);
  std::set<std::string_view> keys{"42"};
  for (size_t i = 0; i < fed.new_values[0].size(); ++i) {
    ASSERT_TRUE(keys.insert(fed.new_values[0][i]).second);
  }
  ASSERT_EQ(keys.size(), kKeys);
  const Built baskets = leader.run(BuildBaskets{{}, kKeys, {}, 3, first_numbers<Code>(3)});
  EXPECT_EQ(leader.run(MineItemsets{baskets.id, {{}, kKeys}, {}, {}}).size(), 7U);
}

TEST_P(SideBySide, AStreamFindsTheNearestAmongTheRowsThatItDrops) {
  Client leader(server, 1, settings());
  leader.run(StreamFeatures{nearest_to(20000.25, 16, 3), 0});
  const uint64_t ticket = leader.run(OpenFeed{0, 0});
  on_threads(3, [&](unsigned thread) {
    Client worker(server, thread + 2, settings());
    for (size_t slice = thread; slice < 80; slice += 3) {
      TablePointer rows = ramp(500, 16, slice * 500);
      if (thread == 0) {
        leader.run(append_of(rows));
      } else {
        EXPECT_TRUE(worker.run(FeedColumns{ticket, thread, 500, {.features = rows}}));
      }
    }
  });
  const StreamedMatches found = leader.run(TakeMatches{});
  std::vector<match::Match> all;
  for (const match::Matches& each : found.of_slices) {
    all.insert(all.end(), each.rows.begin(), each.rows.end());
  }
  std::sort(all.begin(), all.end());
  ASSERT_GE(all.size(), 3U);
  all.resize(3);
  EXPECT_EQ(all, (std::vector<match::Match>{{1, 20000}, {3, 20001}, {5, 19999}}));
  EXPECT_EQ(found.dropped_bytes, 80 * ramp(500, 16)->used_bytes());
  EXPECT_EQ(leader.run(build_of(ramp(0, 16))).count, 0U);
}

TEST_P(SideBySide, ACancelAndALimitEndOnlyTheirOwnCall) {
  const std::vector<uint64_t> alone = mine(1, 1);
  Client endless(server, 2, settings(8 * kGiB));
  const InputId rows = endless.run(build_of(ramp(400000, 64, 1))).id;
  auto cancelled = std::async(std::launch::async, [&] {
    const KnnJoin job{{rows, rows, {match::Metric::kJensenShannon}, {1}}};
    EXPECT_THROW(endless.run(job), test::Cancelled);
  });
  while (!endless.has_heard_progress) std::this_thread::yield();
  on_threads(2, [&](unsigned thread) {
    if (thread == 0) {
      EXPECT_EQ(mine(3, 1), alone);
      return;
    }
    Client small(server, 4, settings(kMiB));
    EXPECT_EQ(test::error_of([&] { small.run(build_of(ramp(9000, 32))); }),
              ErrorCode::kOutOfMemory);
  });
  endless.is_cancelled = true;
  cancelled.get();
  EXPECT_EQ(mine(3, 1), alone);
}

TEST(Server, CallsAreRetriedUntilAllHaveRun) {
  Server server({.host_bytes = 16 * kMiB}, [] { return false; });
  const TablePointer slice = ramp(2000, 126);
  const auto grow = [&](SessionId session) {
    for (TaskSettings settings = settings_for(On::kCpu); settings.retries <= 8;
         ++settings.retries) {
      try {
        Client client(server, session, settings);
        for (int i = 0; i < 9; ++i) client.run(append_of(slice));
        return client.run(build_of(slice)).count;
      } catch (const StartOver& why) {
        EXPECT_FALSE(why.has_lost_engine);
        settings.waits_for_turn |= why.waits_for_turn || settings.retries >= 4;
      }
    }
    return size_t{0};
  };
  std::vector<std::future<size_t>> calls;
  for (SessionId i = 1; i <= 6; ++i) calls.push_back(std::async(std::launch::async, grow, i));
  for (std::future<size_t>& call : calls) EXPECT_EQ(call.get(), 20000U);
}

}  // namespace
}  // namespace pgp::engine
