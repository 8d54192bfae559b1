// Sequential patterns against their definition, and searches that only pruning can finish.
#include <algorithm>

#include "core/base/text.h"
#include "core/episodes/search.h"
#include "fixture.h"
#include "sequence_oracle.h"
#include "support/errors.h"

namespace pgp::episodes {
namespace {

using oracle::SequentialPattern;
using Patterns = std::vector<SequentialPattern>;

Patterns mined(Miner& miner, const SequenceRequest& request) {
  const PatternList found = mine_sequences(miner.call(), miner.processors(), miner.log(), request);
  const Code types = miner.log().timeline().types();
  Patterns patterns(found.size());
  for (size_t i = 0; i < found.size(); ++i) {
    uint32_t step = 0;
    for (const Code code : found[i].codes)
      patterns[i].items.emplace_back(step += code / types, code % types);
    patterns[i].count = found[i].count;
  }
  return patterns;
}

// Sequences that differ little from one another, so that many patterns are not closed.
TestLog similar_sequences(Dice& dice, size_t sequences, size_t rows, size_t types, double step) {
  const TestLog model = random_log(dice, rows, 1, types, step);
  TestLog log{{}, sequences, types};
  for (Code sequence = 0; sequence < sequences; ++sequence) {
    for (size_t i = 0; i < rows; ++i) {
      Record record = model.records[i];
      record.sequence = sequence;
      if (dice.one_in(8)) record.event = dice.below(types);
      if (dice.one_in(8)) record.time += dice.below(3);
      if (i == 0 || !dice.one_in(10)) log.records.push_back(record);
    }
  }
  return log;
}

SequenceRequest random_request(Dice& dice, const TestLog& log, uint32_t least_count) {
  SequenceRequest request;
  request.kind = static_cast<Kind>(dice.below(3));
  request.thresholds.min_count = least_count;
  if (dice.one_in(2)) request.limits.max_span = dice.below(8);
  if (dice.one_in(3)) request.limits.min_gap = dice.below(3);
  if (request.kind == Kind::kAll && dice.one_in(2))
    request.limits.max_gap = request.limits.min_gap + dice.below(4);
  if (dice.one_in(4)) request.selection.min_size = dice.between(2, 6);
  if (dice.one_in(4)) request.selection.max_size = request.selection.min_size + dice.below(4);
  if (dice.one_in(3)) request.selection.top_k = dice.between(1, 12);
  const bool has_list = dice.one_in(3);
  for (Code item = 0; has_list && item < log.types; ++item) {
    if (dice.one_in(log.types)) request.containing.push_back(item);
  }
  return request;
}

std::string describe(uint64_t seed, const SequenceRequest& request) {
  return concat("seed ", seed, ", kind ", static_cast<int>(request.kind), ", ",
                episodes::describe({request.limits, Frequency::kSequences}));
}

class Sequences : public OnDevice {};

TEST_P(Sequences, AgreeWithBruteForce) {
  std::array<size_t, 3> with_joins{};  // by kind
  for (uint64_t seed = 0; seed < (GetParam() ? 300U : 4000U); ++seed) {
    Dice dice(seed);
    const size_t sequences = dice.between(1, 6);
    const size_t types = dice.between(1, 5);
    const double step = dice.one_in(4) ? 3 : dice.one_in(2) ? 1 : 0.3;
    const TestLog log = dice.one_in(2)
                            ? random_log(dice, 6 * sequences, sequences, types, step)
                            : similar_sequences(dice, sequences, dice.between(3, 9), types, step);
    const SequenceRequest request =
        random_request(dice, log, dice.between(sequences > 2 ? 2 : 1, sequences));
    Settings settings = test::kTestSettings;
    settings.slice_bytes = dice.one_in(2) ? 0 : dice.between(60, 600);
    Miner miner(GetParam(), log, settings);
    const Patterns expected = oracle::sequential_patterns(log.records, log.types, request);
    ASSERT_EQ(mined(miner, request), expected) << describe(seed, request);
    with_joins[static_cast<size_t>(request.kind)] += std::ranges::count_if(
        expected, [](const auto& own) { return own.items.back().first < own.items.size(); });
  }
  EXPECT_GT(std::ranges::min(with_joins), 20);
}

// Lists of many chunks, more types than one table has, wide moments, and frames that slide far.
TEST_P(Sequences, AgreeWithBruteForceOnLargerLogs) {
  struct Shape {
    size_t sequences, length, types;
    double step;
    uint32_t least_count;
    uint64_t max_span;
  };
  uint64_t seed = 0;
  for (const Shape& shape :
       {Shape{3000, 8, 6, 0.4, 300, kNoLimit}, Shape{100, 30, 300, 0.15, 5, kNoLimit},
        Shape{12, 150, 90, 0.01, 11, kNoLimit}, Shape{8, 400, 25, 0.7, 7, 2}}) {
    for (const Kind kind : {Kind::kAll, Kind::kClosed, Kind::kMaximal}) {
      Dice dice(++seed);
      const TestLog log = random_log(dice, shape.sequences * shape.length, shape.sequences,
                                     shape.types, shape.step);
      SequenceRequest request{{.max_span = shape.max_span}, {{}, shape.least_count}, {}, kind};
      Miner miner(GetParam(), log);
      const Patterns expected = oracle::sequential_patterns(log.records, log.types, request);
      ASSERT_GT(expected.size(), 10) << describe(seed, request);
      ASSERT_EQ(mined(miner, request), expected) << describe(seed, request);
    }
  }
}

// Every sequence begins with one wide moment of items of its own, which a closed or maximal pattern
// has whole or not at all. So the patterns are long, though the oracle can see one item for them.
TEST_P(Sequences, AgreeWithBruteForceAfterLongPrefixes) {
  size_t patterns = 0;
  for (uint64_t seed = 0; seed < (GetParam() ? 40U : 500U); ++seed) {
    Dice dice(seed);
    const size_t sequences = dice.between(2, 5);
    const size_t types = dice.between(2, 7);
    const TestLog tails =
        similar_sequences(dice, sequences, dice.between(4, 10), types, dice.one_in(2) ? 1 : 0.4);
    SequenceRequest request;
    request.kind = dice.one_in(2) ? Kind::kClosed : Kind::kMaximal;
    request.thresholds.min_count = dice.between(1, sequences);
    if (dice.one_in(3)) request.limits.min_gap = dice.below(3);
    if (dice.one_in(3)) request.limits.max_span = 10 + dice.below(8);
    if (dice.one_in(3)) request.selection.top_k = 1000;

    const auto with_head = [&](size_t items) {
      TestLog log{{}, sequences, types + items};
      for (Code sequence = 0; sequence < sequences; ++sequence) {
        for (size_t i = 0; i < items; ++i)
          log.records.push_back({0, 0, sequence, static_cast<Code>(types + i)});
      }
      for (Record record : tails.records) {
        record.time += 10;
        log.records.push_back(record);
      }
      return log;
    };
    const size_t head = dice.between(16, 34);
    Patterns expected = oracle::sequential_patterns(with_head(1).records, types + 1, request);
    for (SequentialPattern& pattern : expected) {
      if (pattern.items[0].second != types) continue;
      for (size_t i = 1; i < head; ++i) {
        pattern.items.emplace(pattern.items.begin() + static_cast<ptrdiff_t>(i), 1, types + i);
      }
    }
    Miner miner(GetParam(), with_head(head));
    const Patterns found = mined(miner, request);
    ASSERT_TRUE(std::ranges::is_permutation(found, expected)) << describe(seed, request);
    patterns += expected.size();
  }
  EXPECT_GT(patterns, 100);
}

INSTANTIATE_TEST_SUITE_P(On, Sequences, testing::ValuesIn(all_devices()), device_name);

// Ten equal sequences of 60 different items, `width` at a time. All their 2^60 parts are frequent.
TestLog equal_sequences(int64_t width) {
  TestLog log{{}, 10, 60};
  for (Code sequence = 0; sequence < log.sequences; ++sequence) {
    for (int64_t i = 0; i < 60; ++i)
      log.records.push_back({i / width, 0, sequence, static_cast<Code>((11 + 7 * i) % 60)});
  }
  return log;
}

TEST(SequenceSearch, FindsClosedAndMaximalPatternsWithoutListingTheirParts) {
  const test::ScopedLimit limit(test::host_memory(), 32 * kMiB);
  for (const int64_t width : {1, 4, 60}) {
    Miner miner({}, equal_sequences(width));
    for (const Kind kind : {Kind::kClosed, Kind::kMaximal}) {
      SequenceRequest request{{}, {{}, 10}, {}, kind};
      const Patterns whole = mined(miner, request);
      ASSERT_EQ(whole.size(), 1);
      EXPECT_EQ(whole[0].items.size(), 60);
      request.selection.top_k = 5;
      EXPECT_EQ(mined(miner, request), whole);
      request.selection.top_k.reset();
      request.limits.max_span = 56 / width;
      EXPECT_EQ(mined(miner, request).size(), 60 / width - 56 / width);
    }
  }
}

// Each prefix has a thousand frequent extensions. Testing them all would take minutes.
TEST(SequenceSearch, ALongPrefixTriesFewExtensions) {
  constexpr int64_t kLength = 1500;
  for (const int64_t width : {int64_t{1}, int64_t{3}, kLength}) {
    TestLog log{{}, 3, kLength};
    for (Code sequence = 0; sequence < log.sequences; ++sequence) {
      for (int64_t i = 0; i < kLength; ++i)
        log.records.push_back({i / width, 0, sequence, static_cast<Code>(i)});
    }
    Miner miner({}, log);
    const Patterns whole = mined(miner, {{}, {{}, 3}, {}, Kind::kClosed});
    ASSERT_EQ(whole.size(), 1);
    EXPECT_EQ(whole[0].items.size(), kLength);
    EXPECT_EQ(mined(miner, {{}, {{}, 3}, {}, Kind::kMaximal}), whole);
  }
}

// ACD is a part of ABCD and AECD alone, and the search skips both for ABECD.
TEST(SequenceSearch, APatternIsNotMaximalIfOnlySkippedOnesAreOneItemLarger) {
  TestLog log{{}, 0, 5};
  for (const std::string_view word : {"ABECD", "ABECD", "ACD"}) {
    for (Record record : letters(word).records) {
      record.sequence = log.sequences;
      log.records.push_back(record);
    }
    ++log.sequences;
  }
  Miner miner({}, log);
  const SequenceRequest request{{}, {{}, 2}, {}, Kind::kMaximal};
  EXPECT_EQ(mined(miner, request), (Patterns{{{{1, 0}, {2, 1}, {3, 4}, {4, 2}, {5, 3}}, 2}}));
}

TEST(SequenceSearch, AnExplosionIsRefusedEarly) {
  const test::ScopedLimit limit(test::host_memory(), 32 * kMiB);
  for (const int64_t width : {1, 4, 60}) {
    Miner miner({}, equal_sequences(width));
    for (const Limits& limits : {Limits{}, Limits{.max_gap = 5}, Limits{.max_span = 50}}) {
      SequenceRequest request{limits, {{}, 10}};
      EXPECT_EQ(test::error_of([&] { mined(miner, request); }), ErrorCode::kLimitExceeded)
          << describe(width, request);
      request.containing.push_back(25);
      EXPECT_EQ(test::error_of([&] { mined(miner, request); }), ErrorCode::kLimitExceeded)
          << describe(width, request);
    }
  }
}

TEST(SequenceSearch, RequiredItemsPrune) {
  const test::ScopedLimit limit(test::host_memory(), 32 * kMiB);
  for (const int64_t width : {1, 4, 60}) {
    Miner miner({}, equal_sequences(width));
    SequenceRequest request{{}, {{}, 10}};
    for (Code item = 3; item < 60; ++item) request.containing.push_back(item);
    EXPECT_EQ(mined(miner, request).size(), 8);
    request.containing.resize(20);
    request.selection.top_k = 3;
    const Patterns best = mined(miner, request);
    ASSERT_EQ(best.size(), 3);
    EXPECT_EQ(best[0].items.size(), 20);
  }
}

TEST(SequenceSearch, LookingAheadNeverForeseesMoreRowsThanThereAre) {
  size_t refusals = 0;
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    Dice dice(seed);
    const TestLog log = similar_sequences(dice, 3, 10, dice.between(2, 6), 0.6);
    SequenceRequest request = random_request(dice, log, 2);
    request.kind = Kind::kAll;
    request.selection.top_k.reset();
    Miner miner({}, log);
    const size_t rows = mined(miner, request).size();

    const uint64_t limit = dice.between(1, 12);
    Miner strict({}, log, {.max_results = limit});
    const MiningRequest counted{{request.limits, Frequency::kSequences},
                                request.thresholds,
                                request.selection,
                                true,
                                {},
                                {}};
    SearchContext search(strict.call(), strict.processors(), strict.log(), counted,
                         SequenceOptions{Kind::kAll, request.containing});
    const PatternList events = search.count_events();
    if (events.empty()) continue;
    const uint64_t foreseen = fewest_results_beyond(search, events, events, 0);
    ASSERT_LE(foreseen, rows) << describe(seed, request);
    refusals += foreseen > limit ? 1 : 0;
  }
  EXPECT_GT(refusals, 200);
}

}  // namespace
}  // namespace pgp::episodes
