// Logs that are long enough to be shared among threads, chunks, buffers and slices. The reference
// is one matcher that runs through the whole log, which the brute-force tests vouch for.
#include "core/episodes/counter.h"
#include "cpu/episodes/sweeper.h"
#include "fixture.h"
#include "support/errors.h"
#include "support/instruction_sets.h"

namespace pgp::episodes {
namespace {

std::vector<Tally> matched(Miner& miner, const Counting& counting, std::vector<Episode> episodes) {
  const LogView view(miner.call(), miner.log(), counting);
  HostMatcher matcher(miner.call(), view, view.log_range(miner.call()));
  std::vector<Tally> tallies;
  for (Episode& episode : episodes) {
    if (!counting.ordered) std::ranges::sort(episode);
    Progress progress;
    matcher.count(std::span(episode).first(episode.size() - 1), episode.back(), 0,
                  view.timeline().rows(), progress, [](Row, Row) {});
    tallies.push_back(tally_of(progress, counting.frequency));
  }
  return tallies;
}

std::vector<Episode> random_episodes(Dice& dice, size_t count, size_t types, uint32_t shortest,
                                     uint32_t longest) {
  std::vector<Episode> episodes(count);
  for (Episode& episode : episodes) {
    episode.resize(dice.between(shortest, longest));
    for (Code& event : episode)
      event = dice.below(dice.one_in(2) ? types : std::min<size_t>(types, 3));
  }
  return episodes;
}

std::string repeated(std::string_view word, size_t times) {
  std::string text;
  for (size_t i = 0; i < times; ++i) text += word;
  return text;
}

void expect_counts_of_one_matcher(const Device& device, uint64_t trials) {
  for (uint64_t seed = 0; seed < trials; ++seed) {
    Dice dice(seed);
    const size_t sequences = std::array{1, 1, 3, 40, 3000}[seed % 5];
    const size_t types = std::array{2, 7, 40, 700}[seed % 4];
    const TestLog log = random_log(dice, 20'000, sequences, types, dice.one_in(2) ? 0.4 : 2);
    const Counting counting = random_counting(dice, std::array{8, 100, 5000}[seed % 3]);
    Miner miner(device, log, {.threads = 3, .slice_bytes = dice.one_in(3) ? 64 * kKiB : 0});
    std::vector<Episode> episodes = random_episodes(dice, 120, types, 1, 5);
    for (Code event = 0; event < types; ++event) episodes.push_back({0, event});
    ASSERT_EQ(miner.count(counting, episodes), matched(miner, counting, episodes))
        << "seed " << seed << ": " << describe(counting);
  }
}

TEST(Sweeps, AgreeWithOneMatcherOnEveryInstructionSet) {
  test::for_every_instruction_set([] { expect_counts_of_one_matcher(std::nullopt, 12); });
}

TEST(Sweeps, OfAnUnorderedPrefixAgreeWithOneMatcher) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const size_t types = dice.between(2, 12);
    Miner miner({}, random_log(dice, 600, seed % 2 == 0 ? 1 : 25, types, dice.one_in(2) ? 0.3 : 2));
    Counting counting{.ordered = false};
    if (!dice.one_in(4)) counting.limits.max_span = dice.below(20);
    Episode prefix = random_episodes(dice, 1, types - 1, 1, 4)[0];
    std::ranges::sort(prefix);
    Episode events;
    std::vector<Episode> episodes;
    for (Code event = prefix.back() + 1; event < types; ++event) {
      events.push_back(event);
      episodes.emplace_back(prefix).push_back(event);
    }
    const LogView view(miner.call(), miner.log(), counting);
    cpu::episodes::SetSweeper sweeper(miner.call(), view);
    std::vector<Tally> tallies;
    for (const Progress& own : sweeper.count(view.log_range(miner.call()), prefix, events)) {
      tallies.push_back(tally_of(own, counting.frequency));
    }
    ASSERT_EQ(tallies, matched(miner, counting, episodes)) << "seed " << seed;
  }
}

class LargeLog : public OnDevice {};

TEST_P(LargeLog, CountsAgreeWithOneMatcher) { expect_counts_of_one_matcher(GetParam(), 60); }

// Prefixes with many extensions, so that they are swept. Rare ones have long surroundings.
TEST_P(LargeLog, UnorderedExtensionsAgreeWithOneMatcher) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Dice dice(seed);
    const size_t sequences = std::array{1, 1, 3, 40, 3000}[seed % 5];
    const size_t types = std::array{12, 40, 700}[seed % 3];
    const TestLog log = random_log(dice, 20'000, sequences, types, dice.one_in(2) ? 0.4 : 2);
    Counting counting{.ordered = false};
    if (dice.one_in(3)) counting.frequency = Frequency::kSequences;
    if (!dice.one_in(4)) counting.limits.max_span = dice.below(dice.one_in(2) ? 10 : 3000);
    std::vector<Episode> episodes;
    for (const Episode& prefix : random_episodes(dice, types < 100 ? 40 : 8, types * 3 / 4, 1, 4)) {
      for (Code event = std::ranges::max(prefix); event < types; ++event) {
        episodes.emplace_back(prefix).push_back(event);
      }
    }
    // With little memory the prefixes' lists are made in several batches.
    const test::ScopedLimit limit(test::gpu_memory(), seed % 4 == 0 ? kMiB : kGiB);
    Miner miner(GetParam(), log, {.threads = 3, .slice_bytes = dice.one_in(3) ? 64 * kKiB : 0});
    ASSERT_EQ(miner.count(counting, episodes), matched(miner, counting, episodes))
        << "seed " << seed << ": " << describe(counting);
  }
}

TEST_P(LargeLog, LongEpisodes) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Dice dice(seed);
    const Counting counting = random_counting(dice, 200);
    Miner miner(GetParam(), random_log(dice, 4000, 2, 3, 1));
    const std::vector<Episode> episodes = random_episodes(dice, 20, 3, 10, 40);
    ASSERT_EQ(miner.count(counting, episodes), matched(miner, counting, episodes))
        << "seed " << seed << ": " << describe(counting);
  }
}

// Where counting starts decides every later occurrence, so no guess at a boundary comes right.
TEST_P(LargeLog, PeriodicLog) {
  Miner miner(GetParam(), letters(repeated("AB", 15'001)));
  const std::vector<Episode> episodes{episode_of("AAA"), episode_of("ABABABABAB"),
                                      episode_of("BA")};
  EXPECT_EQ(miner.count({}, episodes), (std::vector<Tally>{{5000, 1}, {3000, 1}, {15'000, 1}}));
  EXPECT_EQ(miner.count({.limits = {}, .ordered = false}, {episode_of("AAAAAAA")})[0].count, 2143);
}

TEST_P(LargeLog, PeriodicLogWithUnorderedExtensions) {
  Miner miner(GetParam(), letters(repeated("ABCDEF", 7000)));
  std::vector<Episode> episodes;
  for (Code event = 1; event < 6; ++event) episodes.emplace_back(7, 0).push_back(event);
  EXPECT_EQ(miner.count({.limits = {}, .ordered = false}, episodes),
            std::vector(5, Tally{1000, 1}));
}

TEST_P(LargeLog, AnOccurrenceMayCrossManySlices) {
  const std::string filler = repeated("X", 9000);
  Miner miner(GetParam(), letters("A" + filler + "B" + filler + "C" + filler + "AB"),
              {.threads = 3, .slice_bytes = 64 * kKiB});
  const std::vector<Episode> episodes{episode_of("ABC"), episode_of("AB"), episode_of("ABCAB")};
  EXPECT_EQ(miner.count({}, episodes), (std::vector<Tally>{{1, 1}, {2, 1}, {1, 1}}));
  EXPECT_EQ(miner.count({.limits = {.min_gap = 9001, .max_gap = 9001}}, episodes),
            (std::vector<Tally>{{1, 1}, {1, 1}, {0, 0}}));
  EXPECT_EQ(miner.occurrences({}, episode_of("ABC")), (std::vector<Row>{0, 9001, 18'002}));
}

TEST_P(LargeLog, CanBeCancelledAtAnyPoint) {
  Dice dice(1);
  const TestLog log = random_log(dice, 5000, 4, 5, 1);
  const MiningRequest request{.counting = {.limits = {.max_span = 6}},
                              .thresholds = {.min_support = {}, .min_count = 40},
                              .selection = {},
                              .starts_with = {},
                              .ends_with = {}};
  const size_t host_before = test::host_memory().used();
  const size_t gpu_before = test::gpu_memory().used();
  for (uint64_t polls = 0; polls < 40; polls += 3) {
    Miner miner(GetParam(), log, {.threads = 1});
    miner.call().cancel_after(polls);
    EXPECT_THROW(miner.mine(request), test::Cancelled);
  }
  EXPECT_EQ(test::host_memory().used(), host_before);
  EXPECT_EQ(test::gpu_memory().used(), gpu_before);
}

INSTANTIATE_TEST_SUITE_P(Episodes, LargeLog, testing::ValuesIn(all_devices()), device_name);

class Gpu : public OnDevice {};

TEST_P(Gpu, EveryKernelAgreesWithTheCpu) {
  Dice dice(5);
  const TestLog log = random_log(dice, 2500, 2, 3, 1);
  Miner cpu({}, log);
  Miner gpu(GetParam(), log);
  for (const Counting& counting : {Counting{}, Counting{.limits = {.max_span = 9, .max_gap = 5}},
                                   Counting{.limits = {.max_span = 4}, .ordered = false}}) {
    MiningRequest request;
    request.counting = counting;
    request.selection.max_size = 3;
    if (counting.ordered) {
      EXPECT_EQ(gpu.rules(request, 0), cpu.rules(request, 0));
    } else {
      EXPECT_EQ(gpu.mine(request), cpu.mine(request));
    }
    EXPECT_EQ(gpu.occurrences(counting, {1, 0}), cpu.occurrences(counting, {1, 0}));
  }
  EXPECT_TRUE(gpu.call().used_gpu());
}

TEST_P(Gpu, RulesAndOccurrencesAgreeWithTheCpu) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Dice dice(seed);
    const TestLog log = random_log(dice, 30'000, seed % 2 == 0 ? 1 : 50, 6, 1);
    MiningRequest request;
    request.counting = random_counting(dice, 30);
    request.selection.max_size = 3;
    Miner cpu({}, log);
    Miner gpu(GetParam(), log, {.threads = 3, .slice_bytes = seed % 3 == 0 ? 128 * kKiB : 0});
    ASSERT_EQ(gpu.occurrences(request.counting, {2, 0, 2}),
              cpu.occurrences(request.counting, {2, 0, 2}));
    request.counting.ordered = true;
    ASSERT_EQ(gpu.rules(request, 0), cpu.rules(request, 0)) << describe(request.counting);
  }
}

TEST_P(Gpu, AnyBlockSizeGivesTheSameCounts) {
  Dice dice(2);
  const TestLog log = random_log(dice, 20'000, 2, 8, 1);
  const std::vector<Episode> episodes = all_episodes(8, 3);
  const std::vector<Tally> expected = Miner({}, log).count({}, episodes);
  for (unsigned threads : {32, 96, 512}) {
    const gpu::EpisodeTuning tuning{GetParam().value_or(gpu::EpisodeTuning{}).kernel, threads};
    EXPECT_EQ(Miner(tuning, log).count({}, episodes), expected) << threads;
  }
}

TEST_P(Gpu, ALogLargerThanTheMemoryLimitIsCountedInSlices) {
  Dice dice(3);
  const TestLog log = random_log(dice, 120'000, 2, 5, 1);
  const std::vector<Episode> episodes = all_episodes(5, 4);
  const Counting counting{.limits = {.max_gap = 12}};
  const std::vector<Tally> expected = Miner({}, log).count(counting, episodes);
  const test::ScopedLimit limit(test::gpu_memory(), kMiB);
  Miner miner(GetParam(), log);
  EXPECT_EQ(miner.count(counting, episodes), expected);
  EXPECT_GT(miner.call().slices(), 4);
}

// With less memory, fewer of a level's lists are kept for the next.
TEST(KeptLists, DeepSearchesAgreeWithTheCpuWhateverIsKept) {
  SKIP_WITHOUT_GPU();
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Dice dice(seed);
    const TestLog log = random_log(dice, 40'000, seed % 2 == 0 ? 3 : 2000, seed < 8 ? 5 : 400, 1);
    MiningRequest request;
    request.counting = random_counting(dice, 40);
    request.counting.ordered = true;
    request.thresholds.min_count = seed < 8 ? 3 : 30;
    request.selection.max_size = seed < 8 ? 5 : 3;
    const std::vector<Mined> expected = Miner({}, log).rules(request, 0);
    for (const size_t bytes : {8 * kMiB, 24 * kMiB, kGiB}) {
      const test::ScopedLimit limit(test::gpu_memory(), bytes);
      ASSERT_EQ(Miner(gpu::EpisodeTuning{gpu::EpisodeKernel::kIndexed}, log).rules(request, 0),
                expected)
          << bytes << ", " << describe(request.counting);
    }
  }
}

TEST_P(Gpu, SaysSoIfTheMemoryLimitIsTooSmall) {
  const test::ScopedLimit limit(test::gpu_memory(), 100);
  Miner miner(GetParam(), letters("ABCABC"));
  EXPECT_EQ(test::error_of([&] { miner.count({}, {episode_of("AB")}); }),
            ErrorCode::kOutOfGpuMemory);
}

INSTANTIATE_TEST_SUITE_P(Episodes, Gpu, testing::ValuesIn(gpu_kernels()), device_name);

}  // namespace
}  // namespace pgp::episodes
