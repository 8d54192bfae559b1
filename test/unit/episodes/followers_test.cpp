// Logs of many types, where the search tries only the events that come near a prefix.
#include <algorithm>

#include "cpu/families.h"
#include "fixture.h"

namespace pgp::episodes {
namespace {

TEST(Followers, IncludeEveryEventThatExtendsAPrefix) {
  size_t extensions = 0;
  size_t left_out = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const TestLog log = random_log(dice, 50, dice.between(1, 4), 5, dice.one_in(2) ? 0.5 : 2);
    const Counting counting = random_counting(dice, 5);
    const oracle::Oracle oracle(log.records, log.types, counting);
    Miner miner({}, log);
    const LogView view(miner.call(), miner.log(), counting);
    Followers followers(miner.call(), view);
    for (const Episode& episode : all_episodes(log.types, 4)) {
      if (episode.size() < 2 || !dice.one_in(8)) continue;
      const uint64_t count = oracle.count(episode).count;
      const auto prefix = std::span(episode).first(episode.size() - 1);
      const auto events = followers.of(prefix, std::max<uint64_t>(count, 1), SIZE_MAX);
      ASSERT_TRUE(events);
      const bool follows = std::ranges::binary_search(events.value_or(prefix), episode.back());
      ASSERT_TRUE(follows || count == 0) << "seed " << seed << ", " << describe(counting);
      extensions += count > 0 ? 1 : 0;
      left_out += follows ? 0 : 1;
    }
  }
  EXPECT_GT(std::min(extensions, left_out), 2000);
}

TEST(Followers, MiningManyTypesAgreesWithBruteForce) {
  size_t compared = 0;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const bool is_deep = seed % 6 == 0;
    const TestLog log =
        random_log(dice, is_deep ? 60 : 200, dice.between(1, 20), is_deep ? 40 : 90, 1);
    MiningRequest request;
    request.counting = random_counting(dice, 6);
    request.selection.max_size = is_deep ? 3 : 2;
    request.selection.min_size = 2;
    request.thresholds.min_count = is_deep ? 1 : dice.between(1, 2);
    if (dice.one_in(2)) request.selection.top_k = dice.between(1, 200);
    if (request.counting.ordered && dice.one_in(5)) request.starts_with = log.records[0].event;
    if (request.counting.ordered && dice.one_in(5)) request.ends_with = log.records[1].event;
    const auto expected = oracle::Oracle(log.records, log.types, request.counting).mine(request);
    ASSERT_EQ(Miner({}, log).mine(request), expected)
        << "seed " << seed << ", " << describe(request.counting);
    compared += expected.size();
  }
  EXPECT_GT(compared, 3000);
}

// Counts on the CPU, and adds up the candidates.
class Tallying : public Processor {
 public:
  Tallying(Call& call, size_t& tried) : cpu_(cpu::make_episode_processor(call)), tried_(tried) {}

  Location location() const override { return cpu_->location(); }
  void count(const LogView& view, const Candidates& candidates, std::span<Tally> tallies) override {
    tried_ += candidates.size();
    cpu_->count(view, candidates, tallies);
  }
  std::optional<Buffer<Continuation>> count_continuations(const LogView& view,
                                                          const Candidates& candidates) override {
    return cpu_->count_continuations(view, candidates);
  }
  Buffer<Row> find_ends(const LogView& view, const Candidates& candidate) override {
    return cpu_->find_ends(view, candidate);
  }

 private:
  std::unique_ptr<Processor> cpu_;
  size_t& tried_;
};

size_t candidates_tried(const TestLog& log, const MiningRequest& request) {
  Miner miner({}, log);
  size_t tried = 0;
  Processors<Processor> processors(
      miner.call(), [&] { return std::make_unique<Tallying>(miner.call(), tried); }, {});
  EXPECT_GT(mine(miner.call(), processors, miner.log(), request).size(), 2000);
  return tried;
}

TEST(Followers, UnorderedPairsOfCommonTypesAreNotAllTried) {
  Dice dice(2);
  TestLog log{{}, 1, 1000};
  for (int64_t time = 0; time < 100'000; ++time) {
    log.records.push_back({time, 0, 0, dice.below(log.types)});
  }
  MiningRequest request;
  request.counting = {.limits = {.max_span = 3}, .ordered = false};
  request.thresholds.min_count = 3;
  request.selection.max_size = 2;
  EXPECT_LT(candidates_tried(log, request), log.types * log.types / 20);
}

// Every other event is the same heartbeat, which all the others both precede and follow.
TEST(Followers, CandidatesAreAboutAsManyAsTheEpisodesThatOccur) {
  Dice dice(1);
  TestLog log{{}, 1, 3000};
  for (int64_t time = 0; time < 30'000; ++time) {
    log.records.push_back({time, 0, 0, time % 2 == 0 ? 0 : dice.below(log.types)});
  }
  for (const Counting& counting :
       {Counting{.limits = {.max_span = 3}}, Counting{.limits = {.max_gap = 2}},
        Counting{.limits = {.contiguous = true}},
        Counting{.limits = {.max_span = 3}, .ordered = false}}) {
    for (const std::optional<uint64_t> top_k : {std::optional<uint64_t>(), {10'000}}) {
      MiningRequest request;
      request.counting = counting;
      request.thresholds.min_count = 2;
      request.selection = {2, 3, top_k};
      EXPECT_LT(candidates_tried(log, request), 10 * log.records.size()) << describe(counting);
    }
  }
}

}  // namespace
}  // namespace pgp::episodes
