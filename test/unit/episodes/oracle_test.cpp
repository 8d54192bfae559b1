// Every processor and kernel against brute force, on small logs with many ties, cut into tiny
// slices.
#include "core/base/text.h"
#include "fixture.h"

namespace pgp::episodes {
namespace {

struct Trial {
  explicit Trial(uint64_t seed) : dice(seed) {
    const size_t sequences = dice.one_in(2) ? 1 : dice.between(2, 5);
    log = random_log(dice, dice.between(1, 36) + 4 * sequences, sequences, dice.between(1, 4),
                     dice.one_in(2) ? 0.5 : 1.5);
    counting = random_counting(dice, 6);
    settings.slice_bytes = dice.one_in(2) ? 0 : dice.between(200, 900);
    trace = concat("seed ", seed, ": ", describe(counting));
  }

  // Now and then one that the log does not have.
  Code required_event() { return dice.one_in(8) ? kNoCode : dice.below(log.types); }

  MiningRequest request() {
    MiningRequest made;
    made.counting = counting;
    made.thresholds.min_count = dice.between(1, 3);
    made.selection.max_size = dice.between(2, 4);
    made.repeats = !dice.one_in(4);
    if (counting.ordered && dice.one_in(3)) made.starts_with = required_event();
    if (counting.ordered && dice.one_in(3)) made.ends_with = required_event();
    return made;
  }

  oracle::Oracle oracle() const { return {log.records, log.types, counting}; }

  Dice dice;
  TestLog log;
  Counting counting;
  Settings settings = test::kTestSettings;
  std::string trace;
};

class AgainstBruteForce : public OnDevice {
 protected:
  // A GPU takes longer over a tiny log.
  static uint64_t trials(uint64_t on_cpu) { return GetParam() ? on_cpu / 4 : on_cpu; }
};

TEST_P(AgainstBruteForce, Counts) {
  for (uint64_t seed = 0; seed < trials(1200); ++seed) {
    Trial trial(seed);
    std::vector<Episode> episodes = all_episodes(trial.log.types, 3);
    for (int i = 0; i < 6; ++i) {
      Episode& longer = episodes.emplace_back(trial.dice.between(4, 5));
      for (Code& event : longer) event = trial.dice.below(trial.log.types);
    }
    std::vector<Tally> expected;
    expected.reserve(episodes.size());
    const oracle::Oracle oracle = trial.oracle();
    for (const Episode& episode : episodes) expected.push_back(oracle.count(episode));
    ASSERT_EQ(Miner(GetParam(), trial.log, trial.settings).count(trial.counting, episodes),
              expected)
        << trial.trace;
  }
}

TEST_P(AgainstBruteForce, Occurrences) {
  for (uint64_t seed = 0; seed < trials(1600); ++seed) {
    Trial trial(seed);
    Episode episode(trial.dice.between(1, 4));
    for (Code& event : episode) event = trial.dice.below(trial.log.types);
    ASSERT_EQ(Miner(GetParam(), trial.log, trial.settings).occurrences(trial.counting, episode),
              trial.oracle().occurrences(episode))
        << trial.trace;
  }
}

TEST_P(AgainstBruteForce, Mining) {
  for (uint64_t seed = 0; seed < trials(1200); ++seed) {
    Trial trial(seed);
    MiningRequest request = trial.request();
    request.selection.min_size = trial.dice.between(1, request.selection.max_size);
    if (trial.dice.one_in(2)) {
      request.selection.top_k = trial.dice.between(1, 12);
      if (trial.dice.one_in(2)) request.thresholds = {};
    }
    ASSERT_EQ(Miner(GetParam(), trial.log, trial.settings).mine(request),
              trial.oracle().mine(request))
        << trial.trace;
  }
}

TEST_P(AgainstBruteForce, Rules) {
  for (uint64_t seed = 0; seed < trials(500); ++seed) {
    Trial trial(seed);
    trial.counting.ordered = true;
    const MiningRequest request = trial.request();
    const double min_confidence = trial.dice.below(4) / 4.0;
    ASSERT_EQ(Miner(GetParam(), trial.log, trial.settings).rules(request, min_confidence),
              trial.oracle().rules(request, min_confidence))
        << trial.trace;
  }
}

TEST_P(AgainstBruteForce, TimesOverTheWholeRangeOfBigint) {
  const TestLog log{
      {{INT64_MIN, 0, 0, 0}, {-1, 0, 0, 1}, {0, 0, 0, 0}, {INT64_MAX, 0, 0, 1}}, 1, 2};
  for (uint64_t limit : {uint64_t{INT64_MAX} - 1, uint64_t{INT64_MAX}, kNoLimit - 1, kNoLimit}) {
    for (const Limits& limits :
         {Limits{.max_span = limit}, Limits{.min_gap = limit}, Limits{.max_gap = limit}}) {
      MiningRequest request;
      request.counting.limits = limits;
      request.selection.max_size = 4;
      request.ends_with = 1;
      EXPECT_EQ(Miner(GetParam(), log).mine(request),
                oracle::Oracle(log.records, 2, request.counting).mine(request))
          << describe(request.counting);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Episodes, AgainstBruteForce, testing::ValuesIn(all_devices()),
                         device_name);

}  // namespace
}  // namespace pgp::episodes
