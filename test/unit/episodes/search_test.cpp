// Building the log, and the parts of the search that do not depend on the processor.
#include <algorithm>

#include "core/episodes/search.h"
#include "fixture.h"
#include "support/errors.h"

namespace pgp::episodes {
namespace {

std::string random_word(Dice& dice, size_t size, uint32_t alphabet) {
  std::string word(size, 'A');
  for (char& letter : word) letter = static_cast<char>('A' + dice.below(alphabet));
  return word;
}

TEST(Timeline, SortsAndMergesRowsThatArriveInAnyOrder) {
  for (size_t sequences : {1, 2, 5000}) {
    Dice dice(sequences);
    TestLog log = random_log(dice, 200'000, sequences, 3, 0.3);
    const Miner miner({}, log);
    const Timeline& timeline = miner.log().timeline();

    const auto moment = [](const Record& r) { return std::tuple(r.sequence, r.time, r.tiebreak); };
    const auto key = [&](const Record& r) { return std::pair(moment(r), r.event); };
    std::vector<Record>& rows = log.records;
    std::ranges::sort(rows, {}, key);
    const auto equal = [&](const Record& a, const Record& b) { return key(a) == key(b); };
    rows.erase(std::unique(rows.begin(), rows.end(), equal), rows.end());
    ASSERT_EQ(timeline.rows(), rows.size());
    for (Row row = 0, first = 0; row < rows.size(); ++row) {
      if (moment(rows[row]) != moment(rows[first])) first = row;
      ASSERT_EQ(std::tuple(timeline.sequence_of(row), timeline.times[row], timeline.events[row],
                           timeline.moment_begin[row]),
                std::tuple(rows[row].sequence, rows[row].time, rows[row].event, first));
      ASSERT_TRUE(std::ranges::binary_search(timeline.rows_of(rows[row].event), row));
    }
  }
}

TEST(Search, AnEmptyLogHasNoEpisodes) {
  Miner miner({}, TestLog{});
  EXPECT_TRUE(miner.mine({}).empty());
  EXPECT_EQ(miner.count({}, {{}, {0}}), (std::vector<Tally>{{0, 0}, {0, 0}}));
}

TEST(Search, ExactlyMaxResultsPass) {
  MiningRequest request;
  const TestLog log = letters("ABCD");
  EXPECT_EQ(Miner({}, log, {.max_results = 15}).mine(request).size(), 15);
  EXPECT_EQ(test::error_of([&] { Miner({}, log, {.max_results = 14}).mine(request); }),
            ErrorCode::kLimitExceeded);
  request.selection.top_k = 14;
  EXPECT_EQ(Miner({}, log, {.max_results = 14}).mine(request).size(), 14);
}

TEST(Search, ASearchWithoutLimitsThatMustExplodeStopsAtOnce) {
  Dice dice(6);
  Miner miner({}, letters(random_word(dice, 100'000, 26)));
  MiningRequest request;
  request.thresholds.min_count = 100;
  miner.call().cancel_after(2000);
  EXPECT_EQ(test::error_of([&] { miner.mine(request); }), ErrorCode::kLimitExceeded);
}

TEST(Search, NeverForeseesMoreResultsThanThereAre) {
  size_t exact = 0;
  for (uint64_t seed = 0; seed < 600; ++seed) {
    Dice dice(seed);
    const TestLog log = random_log(dice, 120, dice.between(1, 3), dice.between(1, 4), 0.5);
    MiningRequest request;
    request.counting.frequency = static_cast<Frequency>(dice.below(3));
    request.thresholds.min_count = dice.between(1, 4);
    request.selection.max_size = dice.between(1, 5);
    request.selection.min_size = dice.between(1, request.selection.max_size);
    request.repeats = dice.one_in(2);
    if (dice.one_in(2)) request.starts_with = dice.below(log.types);
    if (dice.one_in(2)) request.ends_with = dice.below(log.types);
    Miner miner({}, log);
    test::TestCall strict(test::On::kCpu, {.max_results = 1});
    const uint64_t foreseen = fewest_results(strict, miner.log(), request);
    const size_t found = miner.mine(request).size();
    ASSERT_LE(foreseen, found) << "seed " << seed;
    exact += found > 0 && foreseen == found ? 1 : 0;
  }
  EXPECT_GT(exact, 100);
}

// With a count of 1, the results are exactly the parts of the whole log.
TEST(Search, LookingAheadCountsThePartsOfAnEpisodeExactly) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Dice dice(seed);
    const std::string word = random_word(dice, 11, 3);
    Miner miner({}, letters(word));
    MiningRequest request;
    request.selection.min_size = dice.between(1, 5);
    if (dice.one_in(2)) request.starts_with = word[0] - 'A';
    // A rarer last event would turn the search around.
    const size_t first_rows = std::ranges::count(word, word[0]);
    if (request.starts_with && miner.log().timeline().rows_of(1).size() >= first_rows)
      request.ends_with = 1;
    SearchContext search(miner.call(), miner.processors(), miner.log(), request);
    PatternList level;
    level.add({episode_of(word.substr(0, 10)), 1});
    EXPECT_EQ(fewest_results_beyond(search, search.count_events(), level, 0),
              miner.mine(request).size())
        << word << ", seed " << seed;
  }
}

TEST(Search, LookingAheadNeverForeseesMoreRowsThanThereAre) {
  std::array<size_t, 2> refusals{};  // where parts do not bound the count, and where they do
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    Dice dice(seed);
    const TestLog log = random_log(dice, 60, dice.between(1, 4), dice.between(2, 4), 1.5);
    MiningRequest request;
    request.counting = random_counting(dice, 12);
    request.thresholds.min_count = dice.between(1, 3);
    request.selection.max_size = 7;
    request.repeats = !dice.one_in(5);
    const bool as_rules = request.counting.ordered && dice.one_in(2);
    const double min_confidence = as_rules ? dice.below(4) / 8.0 : 0;
    request.selection.min_size = as_rules ? 2 : dice.between(1, 3);
    if (request.counting.ordered && dice.one_in(4)) request.starts_with = dice.below(log.types);
    if (request.counting.ordered && dice.one_in(4)) request.ends_with = dice.below(log.types);

    const uint64_t limit = dice.between(1, 60);
    Miner strict({}, log, {.max_results = limit});
    SearchContext search(strict.call(), strict.processors(), strict.log(), request);
    const PatternList events = search.count_events();
    PatternList level;
    for (size_t i = 0; i < events.size(); ++i) {
      if (search.may_begin_with(events[i].codes[0])) level.add(events[i]);
    }
    if (level.empty()) continue;
    const uint64_t foreseen = fewest_results_beyond(search, events, level, min_confidence);
    Miner miner({}, log);
    const size_t rows =
        (as_rules ? miner.rules(request, min_confidence) : miner.mine(request)).size();
    ASSERT_LE(foreseen, rows) << "seed " << seed << ", " << describe(request.counting);
    refusals[request.counting.parts_bound_the_count() ? 1 : 0] += foreseen > limit ? 1 : 0;
  }
  EXPECT_GT(std::ranges::min(refusals), 50);
}

// All 2^30 parts of the sequence are frequent. Ten million of them would not fit the memory.
TEST(Search, EqualSequencesAreRefusedEarlyUnderEveryCounting) {
  TestLog log{{}, 10, 30};
  for (Code sequence = 0; sequence < log.sequences; ++sequence) {
    for (int64_t time = 0; time < 30; ++time) {
      log.records.push_back({time, 0, sequence, static_cast<Code>((11 + 7 * time) % 30)});
    }
  }
  const test::ScopedLimit limit(test::host_memory(), 32 * kMiB);
  for (const Counting& counting :
       {Counting{}, Counting{.ordered = false}, Counting{.limits = {.max_gap = 100}},
        Counting{.limits = {.max_gap = 5}}, Counting{.frequency = Frequency::kMinimal},
        Counting{.frequency = Frequency::kSequences}}) {
    MiningRequest request;
    request.counting = counting;
    request.thresholds.min_count = log.sequences;
    EXPECT_EQ(test::error_of([&] { Miner({}, log).mine(request); }), ErrorCode::kLimitExceeded)
        << describe(counting);
    if (!counting.ordered) continue;
    EXPECT_EQ(test::error_of([&] { Miner({}, log).rules(request, 0.8); }),
              ErrorCode::kLimitExceeded)
        << describe(counting);
  }
}

TEST(Search, ASearchWithTooWideASpanStopsEarly) {
  Dice dice(7);
  Miner miner({}, letters(random_word(dice, 20'000, 6)));
  MiningRequest request;
  request.counting.limits.max_span = 500;
  request.thresholds.min_count = 10;
  const test::ScopedLimit limit(test::host_memory(), 32 * kMiB);
  EXPECT_EQ(test::error_of([&] { miner.mine(request); }), ErrorCode::kLimitExceeded);
}

// Each of these has more frequent episodes than could ever be listed.
TEST(Search, TopKPrunesWithRequiredEventsAndSizes) {
  Dice dice(4);
  const std::string middle = random_word(dice, 3000, 20);
  Miner miner({}, letters("Y" + middle + "Z" + middle + "ZY"));
  MiningRequest request;
  request.selection.top_k = 2;
  request.ends_with = 25;
  EXPECT_EQ(miner.mine(request),
            (std::vector<Mined>{{episode_of("Z"), 2, 1}, {episode_of("AZ"), 2, 1}}));
  request.starts_with = 0;
  EXPECT_EQ(miner.mine(request),
            (std::vector<Mined>{{episode_of("AZ"), 2, 1}, {episode_of("AAZ"), 2, 1}}));
  request.ends_with = {};
  request.starts_with = 24;
  request.selection.min_size = 12;
  EXPECT_EQ(miner.mine(request), (std::vector<Mined>{{episode_of("YAAAAAAAAAAA"), 1, 1},
                                                     {episode_of("YAAAAAAAAAAB"), 1, 1}}));
  request.starts_with = {};
  request.ends_with = 25;
  EXPECT_EQ(miner.mine(request), (std::vector<Mined>{{episode_of("AAAAAAAAAAAZ"), 2, 1},
                                                     {episode_of("AAAAAAAAAABZ"), 2, 1}}));
}

TEST(Search, TopKOfALargeMinSizeAgreesWithBruteForce) {
  size_t compared = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const TestLog log = random_log(dice, 70, dice.between(5, 9), 2, 2);
    MiningRequest request;
    request.counting = random_counting(dice, 30);
    const uint32_t min_size = dice.between(4, 6);
    request.selection = {min_size, min_size + 1, dice.between(1, 6)};
    if (request.counting.ordered && dice.one_in(4)) request.starts_with = 0;
    if (request.counting.ordered && dice.one_in(4)) request.ends_with = 1;
    const auto expected = oracle::Oracle(log.records, log.types, request.counting).mine(request);
    ASSERT_EQ(Miner({}, log).mine(request), expected)
        << "seed " << seed << ", " << describe(request.counting);
    compared += expected.size();
  }
  EXPECT_GT(compared, 500);
}

// Each moment of the short sequences has all four events, so 4^19 episodes occur 20 times. Only the
// three long sequences can hold one of 20 events.
TEST(Search, TopKIgnoresOccurrencesWithoutRoomToGrow) {
  TestLog log{{}, 23, 4};
  for (Code sequence = 0; sequence < log.sequences; ++sequence) {
    const bool is_long = sequence < 3;
    for (int64_t time = 0; time < (is_long ? 20 : 19); ++time) {
      for (Code event = is_long ? 3 : 0; event < 4; ++event) {
        log.records.push_back({time, 0, sequence, event});
      }
    }
  }
  MiningRequest request;
  request.selection = {20, UINT32_MAX, 10};
  const test::ScopedLimit limit(test::host_memory(), 32 * kMiB);
  EXPECT_EQ(Miner({}, log).mine(request), (std::vector<Mined>{{Episode(20, 3), 3, 3}}));
}

TEST(Search, GivesUpOnPrefixesThatCannotReachTheLastEvent) {
  Dice dice(5);
  Miner miner({}, letters("ZZY" + random_word(dice, 3000, 20)));
  MiningRequest request;
  request.starts_with = 24;
  request.ends_with = 25;
  EXPECT_TRUE(miner.mine(request).empty());
}

}  // namespace
}  // namespace pgp::episodes
