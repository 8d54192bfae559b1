#include <algorithm>

#include "core/exec/top_k.h"
#include "core/match/nearest.h"
#include "match/fixture.h"

namespace pgp::match::test {
namespace {

class Nearest : public KernelTest {
 protected:
  // Small integers, so that many rows tie.
  const Examples rows = [] {
    Generator random(11);
    return random.examples(5000, 4, [&] { return std::floor(random.uniform() * 5); });
  }();
  const Example pattern{0, {1, 2, 3, 4.5}, {}};

  std::vector<Match> expected(size_t k) const {
    const Oracle oracle({Metric::kL1}, rows);
    std::vector<Match> matches;
    for (const Example& row : rows) matches.push_back({oracle.distance(pattern, row), row.id});
    std::sort(matches.begin(), matches.end());
    matches.resize(std::min(k, matches.size()));
    return matches;
  }

  PatternQuery query(size_t k, bool wants_ties = false) const {
    return {{Metric::kL1}, {k}, Buffer<double>(std::span(pattern.numbers)), wants_ties};
  }
};
FOR_EVERY_VARIANT(Nearest);
FOR_BOXES(Nearest);

TEST_P(Nearest, EveryKernelMergesTheBestOfAllSlices) {
  for (const size_t k : {size_t{1}, size_t{40}, size_t{1000}, kEveryRow}) {
    TestCall call(GetParam().device);
    Processors<Processor> processors = processors_for(call, GetParam().kernel);
    auto best = TopK<Match>::lazy(call, k);
    FeatureTable slice;
    for (size_t begin = 0; begin < rows.size(); begin += 700) {
      slice.clear_rows();
      for (size_t i = begin; i < std::min(rows.size(), begin + 700); ++i) append(slice, rows[i]);
      PatternQuery within = query(k);
      within.goal.max_distance = best.kth() != nullptr ? best.kth()->distance : kInfinity;
      best.offer_sorted(find_nearest(call, processors, slice, Residency::kTransient, within).rows);
    }
    EXPECT_TRUE(std::ranges::equal(best.take_sorted(call), expected(k))) << k;
  }
}

TEST_P(Nearest, SearchesAResidentTableAgainAndAgain) {
  const auto table = table_of(rows, false);
  for (const size_t k : {3, 300}) {
    TestCall call(GetParam().device);
    Processors<Processor> processors = processors_for(call, GetParam().kernel);
    const Matches found = find_nearest(call, processors, *table, Residency::kResident, query(k));
    EXPECT_TRUE(std::ranges::equal(found.rows, expected(k))) << k;
    EXPECT_EQ(table->derived().bytes(Location::kGpu) > 0, GetParam().device == On::kGpu);
  }
}

TEST_P(Nearest, GivesEveryTieToACallerThatOrdersTheIds) {
  const auto table = table_of(rows, false);
  for (const size_t k : {1, 3, 25}) {
    std::vector<Match> tied = expected(kEveryRow);
    const double last = tied[k - 1].distance;
    std::erase_if(tied, [&](const Match& match) { return match.distance > last; });
    ASSERT_GT(tied.size(), k);
    TestCall call(GetParam().device);
    Processors<Processor> processors = processors_for(call, GetParam().kernel);
    const Matches found =
        find_nearest(call, processors, *table, Residency::kResident, query(k, true));
    EXPECT_TRUE(std::ranges::equal(found.rows, tied)) << k;
  }
}

TEST_P(Nearest, OnePassServesPatternsWithNarrowerGoals) {
  const auto table = table_of(rows, false);
  Buffer<double> patterns;
  for (int i = 0; i < 70; ++i) patterns.append(pattern.numbers);
  TestCall call(GetParam().device);
  Processors<Processor> processors = processors_for(call, GetParam().kernel);
  size_t served = 0;
  search_patterns(call, processors, *table, Residency::kResident, {Metric::kL1}, patterns, {70},
                  [&](size_t index, std::span<const Neighbour> nearest) {
                    const auto found = matches_among(call, *table, query(index + 1), nearest);
                    EXPECT_TRUE(found && std::ranges::equal(found->rows, expected(index + 1)));
                    ++served;
                  });
  EXPECT_EQ(served, 70U);
}

}  // namespace
}  // namespace pgp::match::test
