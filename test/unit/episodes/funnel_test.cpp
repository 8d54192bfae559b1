// Funnels, and the counts and occurrences of sequential patterns, by trying every choice of rows.
#include "core/episodes/funnel.h"

#include <algorithm>
#include <tuple>

#include "fixture.h"

namespace pgp::episodes {
namespace {

using Rows = std::vector<Row>;

// The sequences with an occurrence, each with the earliest one of the longest beginning.
class FunnelOracle {
 public:
  FunnelOracle(const TestLog& log, const FunnelRequest& request)
      : rows_(oracle::Oracle(log.records, log.types, {}).rows()), request_(request) {
    for (Code sequence = 0; sequence < log.sequences; ++sequence) {
      Rows chosen;
      Rows best;
      extend(sequence, chosen, best);
      if (best.size() >= request.least_reached) journeys.emplace_back(sequence, best);
    }
  }

  std::vector<std::pair<Code, Rows>> journeys;

 private:
  auto moment(Row row) const {
    return std::tuple(rows_[row].sequence, rows_[row].time, rows_[row].tiebreak);
  }

  bool may_add(const Rows& chosen, Row row) const {
    const Code code = request_.pattern[chosen.size()];
    if (rows_[row].event != event_of(code)) return false;
    if (chosen.empty()) return true;
    if (joins(code)) return moment(row) == moment(chosen.back());
    const Limits& limits = request_.limits;
    const uint64_t gap = rows_[row].time - rows_[chosen.back()].time;
    const uint64_t span = rows_[row].time - rows_[chosen[0]].time;
    if (moment(row) <= moment(chosen.back()) || gap < limits.min_gap || gap > limits.max_gap ||
        span > limits.max_span)
      return false;
    for (Row other = chosen.back(); other < row; ++other) {
      if (moment(other) == moment(chosen.back()) || moment(other) == moment(row)) continue;
      const Exclusion exclusion{static_cast<uint32_t>(chosen.size() - 1), rows_[other].event};
      if (limits.contiguous || std::ranges::count(request_.without, exclusion) > 0) return false;
    }
    return true;
  }

  // Tries the choices in order, so the first of a length is the earliest.
  void extend(Code sequence, Rows& chosen, Rows& best) const {
    if (chosen.size() > best.size()) best = chosen;
    for (Row row = 0; row < rows_.size() && best.size() < request_.pattern.size(); ++row) {
      if (rows_[row].sequence != sequence || !may_add(chosen, row)) continue;
      chosen.push_back(row);
      extend(sequence, chosen, best);
      chosen.pop_back();
    }
  }

  std::vector<Record> rows_;
  const FunnelRequest& request_;
};

std::vector<std::pair<Code, Rows>> followed(Miner& miner, const FunnelRequest& request) {
  const Journeys found = follow_funnel(miner.call(), miner.log(), request);
  std::vector<std::pair<Code, Rows>> journeys;
  const Row* rows = found.rows.data();
  for (const auto [sequence, reached] : found.journeys) {
    journeys.emplace_back(sequence, Rows(rows, rows + reached));
    rows += reached;
  }
  return journeys;
}

TestLog small_log(Dice& dice) {
  const size_t sequences = dice.between(1, 6);
  return random_log(dice, sequences * dice.between(1, 25), sequences, dice.between(1, 5),
                    dice.one_in(2) ? 1.5 : 0.3);
}

Buffer<Code> random_steps(Dice& dice, size_t types, size_t most_steps) {
  Buffer<Code> pattern;
  for (size_t steps = dice.between(1, most_steps); steps > 0; --steps) {
    Code item = dice.below(types);
    pattern.push_back(item);
    while (++item < types) {
      if (dice.one_in(4)) pattern.push_back(item | kJoins);
    }
  }
  return pattern;
}

TEST(Funnel, AgreesWithBruteForce) {
  size_t changed_by_exclusions = 0;
  for (uint64_t seed = 0; seed < 6000; ++seed) {
    Dice dice(seed);
    const TestLog log = small_log(dice);
    FunnelRequest request{random_counting(dice, 8).limits};
    for (uint32_t step = 0, steps = dice.between(1, 6); step < steps; ++step) {
      request.pattern.push_back(dice.one_in(40) ? kNoCode : dice.below(log.types));
      for (Code event = 0; step + 1 < steps && event < log.types; ++event) {
        if (dice.one_in(4)) request.without.push_back({step, event});
      }
    }
    Miner miner({}, log);
    const auto found = followed(miner, request);
    ASSERT_EQ(found, FunnelOracle(log, request).journeys) << "seed " << seed;
    request.without.clear();
    changed_by_exclusions += followed(miner, request) != found ? 1 : 0;
  }
  EXPECT_GT(changed_by_exclusions, 1000U);
}

TEST(Funnel, SequencesAcrossTasksGetTheRowsOfEachAlone) {
  Dice dice(1);
  const TestLog part = random_log(dice, 90, 3, 3, 1);
  FunnelRequest request{{.max_span = 9}, Buffer<Code>(4, 1)};
  request.without.push_back({1, 2});
  const auto each = FunnelOracle(part, request).journeys;
  const Row part_rows = Miner({}, part).log().timeline().rows();
  TestLog log{{}, 0, 3};
  std::vector<std::pair<Code, Rows>> expected;
  for (Row first = 0; first < 200'000; first += part_rows, log.sequences += 3) {
    for (Record record : part.records) {
      record.sequence += log.sequences;
      log.records.push_back(record);
    }
    for (auto [sequence, rows] : each) {
      for (Row& row : rows) row += first;
      expected.emplace_back(log.sequences + sequence, rows);
    }
  }
  Miner miner({}, log);
  EXPECT_EQ(followed(miner, request), expected);
}

// Trying each entry by itself would take 10^11 steps.
TEST(Funnel, ManyEntriesWithinOneSpanAreTriedOnce) {
  constexpr Row kEntries = 500'000;
  const std::string word = std::string(kEntries, 'A') + std::string(kEntries, 'B') + "XCABC";
  FunnelRequest request{{.max_span = kEntries},
                        Buffer<Code>(std::span<const Code>(episode_of("ABC")))};
  request.without.push_back({0, 'C' - 'A'});
  request.without.push_back({1, 'X' - 'A'});
  Miner miner({}, letters(word));
  const Row last = 2 * kEntries + 4;
  EXPECT_EQ(followed(miner, request).at(0).second, (Rows{last - 2, last - 1, last}));
}

class GivenSequences : public OnDevice {};

TEST_P(GivenSequences, AreCountedAndTracedAsByBruteForce) {
  size_t with_joins = 0;
  for (uint64_t seed = 0; seed < (GetParam() ? 150U : 1000U); ++seed) {
    Dice dice(seed);
    const TestLog log = small_log(dice);
    Counting counting{random_counting(dice, 8).limits, Frequency::kSequences};
    counting.limits.contiguous = false;
    Miner miner(GetParam(), log);
    std::vector<Episode> patterns;
    std::vector<Tally> expected;
    // Long patterns that share little are counted in another way.
    const size_t most_steps = dice.one_in(10) ? 14 : 4;
    for (uint32_t count = dice.between(1, 12); count > 0; --count) {
      FunnelRequest request{counting.limits,
                            random_steps(dice, log.types, log.types > 2 ? most_steps : 4)};
      request.least_reached = request.pattern.size();
      const auto journeys = FunnelOracle(log, request).journeys;
      ASSERT_EQ(followed(miner, request), journeys) << "seed " << seed;
      patterns.emplace_back(request.pattern.begin(), request.pattern.end());
      expected.push_back({static_cast<Row>(journeys.size()), static_cast<Row>(journeys.size())});
      with_joins += !journeys.empty() && std::ranges::any_of(request.pattern, joins) ? 1 : 0;
    }
    ASSERT_EQ(miner.count(counting, patterns), expected) << "seed " << seed;
  }
  EXPECT_GT(with_joins, 30U);
}

INSTANTIATE_TEST_SUITE_P(On, GivenSequences, testing::ValuesIn(all_devices()), device_name);

}  // namespace
}  // namespace pgp::episodes
