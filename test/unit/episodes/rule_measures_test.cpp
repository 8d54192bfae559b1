// Given rules against their definition, and on noise.
#include "core/episodes/rule_measures.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "fixture.h"

namespace pgp::episodes {
namespace {

Buffer<RuleMeasures> measured(Miner& miner, const Counting& counting, TimeAxis axis,
                              const std::vector<Episode>& rules) {
  PatternList list;
  for (const Episode& rule : rules) list.add({rule});
  return measure_rules(miner.call(), miner.processors(), miner.log(), counting, axis, list);
}

// Tries every moment. A continuous axis has its stretches of one unit, each by its middle.
double chance_by_definition(const std::vector<Record>& rows, Code sequence, Code consequent,
                            uint64_t shortest, uint64_t longest, TimeAxis axis) {
  std::vector<Record> own;
  std::ranges::copy_if(rows, std::back_inserter(own),
                       [&](const Record& row) { return row.sequence == sequence; });
  double moments = 0;
  double followed = 0;
  for (int64_t twice = 2 * own.front().time + (axis == TimeAxis::kContinuous ? 1 : 0);
       twice <= 2 * own.back().time; twice += 2) {
    ++moments;
    followed += std::ranges::any_of(own, [&](const Record& row) {
      const double wait = static_cast<double>(2 * row.time - twice) / 2;
      return row.event == consequent && wait > 0 && wait >= static_cast<double>(shortest) &&
             wait <= static_cast<double>(longest);
    });
  }
  return moments > 0 ? followed / moments : 0;
}

RuleMeasures by_definition(const oracle::Oracle& oracle, const Counting& counting, TimeAxis axis,
                           const Episode& rule) {
  const std::vector<Record>& rows = oracle.rows();
  const auto between = [&](Row a, Row b) {
    return static_cast<uint64_t>(rows[b].time - rows[a].time);
  };
  const Episode antecedent(rule.begin(), rule.end() - 1);
  std::map<Row, Row> latest_starts;
  for (const auto& occurrence : oracle.all_occurrences(antecedent)) {
    latest_starts[occurrence.back()] = std::max(latest_starts[occurrence.back()], occurrence[0]);
  }
  std::map<Row, uint64_t> lag_after;
  for (const auto& occurrence : oracle.all_occurrences(rule)) {
    const Row trigger = occurrence[antecedent.size() - 1];
    uint64_t& lag = lag_after.try_emplace(trigger, UINT64_MAX).first->second;
    lag = std::min(lag, between(trigger, occurrence.back()));
  }

  RuleMeasures measures{oracle.count(rule).count, latest_starts.size(), lag_after.size()};
  if (counting.frequency == Frequency::kSequences) {
    measures.triggers = oracle.count(antecedent).count;
    measures.hits = measures.count;
  } else if (!counting.limits.contiguous) {
    const Limits& limits = counting.limits;
    for (const auto& [end, start] : latest_starts) {
      const uint64_t longest = std::min(limits.max_gap, limits.max_span - between(start, end));
      measures.expected_hits += chance_by_definition(rows, rows[end].sequence, rule.back(),
                                                     limits.min_gap, longest, axis);
    }
  }
  std::vector<uint64_t> lags;
  lags.reserve(lag_after.size());
  for (const auto& [trigger, lag] : lag_after) lags.push_back(lag);
  std::ranges::sort(lags);
  for (size_t i = 0; i < measures.lags.size() && !lags.empty(); ++i) {
    size_t rank = 1;
    while (static_cast<double>(rank) < kLagPercentiles[i] * static_cast<double>(lags.size()))
      ++rank;
    measures.lags[i] = lags[rank - 1];
  }
  return measures;
}

class GivenRules : public OnDevice {};

TEST_P(GivenRules, AgreeWithBruteForce) {
  size_t with_chances = 0;
  for (uint64_t seed = 0; seed < (GetParam() ? 100U : 1000U); ++seed) {
    Dice dice(seed);
    const size_t sequences = dice.between(1, 4);
    const TestLog log = random_log(dice, dice.between(4, 45), sequences, dice.between(1, 4),
                                   dice.one_in(2) ? 0.5 : 2);
    Counting counting = random_counting(dice, 8);
    counting.ordered = true;
    const auto axis = static_cast<TimeAxis>(dice.below(2));
    std::vector<Episode> rules(dice.one_in(8) ? 100 : 8);
    for (Episode& rule : rules) {
      rule.resize(dice.between(2, 4));
      for (Code& event : rule) event = dice.one_in(20) ? kNoCode : dice.below(log.types);
    }
    Miner miner(GetParam(), log);
    const Buffer<RuleMeasures> found = measured(miner, counting, axis, rules);
    const oracle::Oracle oracle(log.records, log.types, counting);
    for (size_t i = 0; i < rules.size(); ++i) {
      const RuleMeasures expected = by_definition(oracle, counting, axis, rules[i]);
      const auto exact = [](const RuleMeasures& own) {
        return std::tuple(own.count, own.triggers, own.hits, own.lags);
      };
      ASSERT_EQ(exact(found[i]), exact(expected))
          << "seed " << seed << ", rule " << i << ", " << describe(counting);
      ASSERT_NEAR(found[i].expected_hits, expected.expected_hits, 1e-12)
          << "seed " << seed << ", rule " << i << ", " << describe(counting);
      with_chances += expected.expected_hits > 0 ? 1 : 0;
    }
  }
  EXPECT_GT(with_chances, 200);
}

INSTANTIATE_TEST_SUITE_P(On, GivenRules, testing::Values(Device(), Device(gpu::EpisodeTuning{})),
                         device_name);

// Each sequence has its own pace and its own mix of events, which the baseline must follow.
TestLog noise(Dice& dice, int64_t scale) {
  TestLog log{{}, 20, 4};
  for (Code sequence = 0; sequence < log.sequences; ++sequence) {
    for (Code event = 0; event < log.types; ++event) {
      for (uint32_t left = dice.between(200, 4000); left > 0; --left) {
        log.records.push_back({dice.below(40'000 * scale), 0, sequence, event});
      }
    }
  }
  return log;
}

TEST(Baseline, LiftIsNearOneOnNoise) {
  const std::vector<Episode> rules{{0, 1}, {2, 2}, {3, 1, 0}, {1, 0, 1}};
  for (const TimeAxis axis : {TimeAxis::kDiscrete, TimeAxis::kContinuous}) {
    const uint64_t unit = axis == TimeAxis::kDiscrete ? 1 : 1000;
    Dice dice(unit);
    Miner miner({}, noise(dice, static_cast<int64_t>(unit)));
    for (const Limits& limits :
         {Limits{.max_span = 12 * unit}, Limits{.max_gap = 5 * unit},
          Limits{.max_span = 30 * unit, .min_gap = 6 * unit, .max_gap = 20 * unit}}) {
      for (const RuleMeasures& own : measured(miner, {limits}, axis, rules)) {
        ASSERT_GT(own.hits, 1500);
        EXPECT_NEAR(static_cast<double>(own.hits) / own.expected_hits, 1, 0.06)
            << describe({limits});
      }
    }
  }
}

TEST(Baseline, DoesNotDependOnHowSequencesAreNumbered) {
  Dice dice(3);
  TestLog log = random_log(dice, 20'000, 500, 2, 3);
  const auto expected_hits = [&] {
    Miner miner({}, log);
    return measured(miner, {{.max_span = 7}}, TimeAxis::kDiscrete, {{0, 1}})[0].expected_hits;
  };
  const double before = expected_hits();
  for (Record& record : log.records) record.sequence = (record.sequence * 7 + 3) % log.sequences;
  EXPECT_EQ(expected_hits(), before);
}

TEST(Baseline, TimesMaySpanAllOfBigint) {
  Miner miner({}, {{{INT64_MIN, 0, 0, 0}, {0, 0, 0, 1}, {INT64_MAX, 0, 0, 2}}, 1, 3});
  const Buffer<RuleMeasures> found = measured(miner, {}, TimeAxis::kDiscrete, {{0, 1}, {0, 2}});
  EXPECT_EQ(found[0].expected_hits, 0.5);
  EXPECT_EQ(found[1].expected_hits, 1);
  EXPECT_EQ(found[1].lags[1], UINT64_MAX);
}

}  // namespace
}  // namespace pgp::episodes
