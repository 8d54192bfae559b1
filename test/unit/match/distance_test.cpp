#include <cmath>

#include "match/fixture.h"

namespace pgp::match::test {
namespace {

void expect_like_oracle(const Scenario& scenario) {
  TestCall call;
  const Prepared prepared(call, scenario);
  const Oracle oracle(scenario.options, scenario.table);
  const MetricInfo& info = info_of(scenario.options.metric);
  const double floor = info.transform == Transform::kIdentity && !info.can_be_negative ? 0 : 1e-7;
  DistanceComputer computer(prepared.space, prepared.problem.table, prepared.problem.queries);
  for (size_t query = 0; query < scenario.queries.size(); ++query) {
    computer.set_query(query);
    for (size_t row = 0; row < scenario.table.size(); ++row) {
      const double expected = oracle.distance(scenario.queries[query], scenario.table[row]);
      const double distance = computer.distance_to(row);
      if (distance == expected || (std::isnan(distance) && std::isnan(expected))) continue;
      ASSERT_NEAR(distance, expected, 1e-9 * std::abs(expected) + floor) << info.name;
    }
  }
}

TEST(Distance, FollowsEachFormulaAtEveryMagnitude) {
  Generator random(1);
  for (const MetricInfo& info : kMetricsOfNumbers) {
    for (const double size : {1.0, 1e-200, 1e200, 1e307}) {
      for (const size_t width : {1, 3, 4, 13}) {
        const auto number = [&] { return random.chance(0.3) ? 0 : random.uniform() * size; };
        expect_like_oracle({.table = random.examples(30, width, number),
                            .queries = random.examples(8, width, number),
                            .options = {info.metric},
                            .is_double = true});
      }
    }
  }
}

TEST(Distance, ScalesTheSmallestAndTheWidestRanges) {
  Generator random(5);
  for (const double size : {1e-322, 1.7e308}) {
    const auto number = [&] { return (2 * random.uniform() - 1) * size; };
    const Examples rows = random.examples(20, 2, number);
    expect_like_oracle({rows, rows, {Metric::kGower}, {}, true});
    expect_like_oracle({rows, rows, {Metric::kL2, 0, Scale::kRange}, {}, true});
  }
}

TEST(Distance, AppliesSmoothingAndScaling) {
  Generator random(2);
  for (const MetricInfo& info : kMetricsOfNumbers) {
    for (const Scale scale : {Scale::kZscore, Scale::kRange}) {
      Scenario scenario{random.uniform_examples(40, 6), random.uniform_examples(8, 6)};
      for (Example& row : scenario.table) row.numbers[2] = 0.25;
      scenario.options = info.is_divergence ? MetricOptions{info.metric, 0.5}
                                            : MetricOptions{info.metric, 0, scale};
      expect_like_oracle(scenario);
    }
  }
}

TEST(Distance, TreatsMissingAndNominalValuesAsAsked) {
  Generator random(3);
  for (const Metric metric : {Metric::kMixedEuclidean, Metric::kGower}) {
    for (const Missing missing : {Missing::kImpute, Missing::kSkip}) {
      for (const Scale scale : {Scale::kNone, Scale::kZscore}) {
        Scenario scenario{random.uniform_examples(60, 3),
                          random.uniform_examples(20, 3),
                          {metric, 0, scale, missing}};
        for (Examples* side : {&scenario.table, &scenario.queries}) {
          random.add_nominals(*side, 3);
          random.punch_holes(*side, 0.5);
        }
        for (Example& row : scenario.table) {
          row.numbers[1] = NAN;
          row.codes[1] = kNoCode;
        }
        expect_like_oracle(scenario);
      }
    }
  }
}

TEST(Distance, IsExactlyZeroFromARowToItself) {
  Generator random(4);
  for (const MetricInfo& info : kMetricsOfNumbers) {
    if (info.metric == Metric::kInnerProduct) continue;
    // These are no floats, so the queries have to be rounded as the table was.
    const Examples rows = random.examples(20, 7, [&] { return random.uniform() / 3; });
    TestCall call;
    const Prepared prepared(call, {rows, rows, {info.metric}});
    DistanceComputer computer(prepared.space, prepared.problem.table, prepared.problem.queries);
    for (size_t row = 0; row < rows.size(); ++row) {
      computer.set_query(row);
      EXPECT_EQ(computer.distance_to(row), 0) << info.name;
    }
  }
}

TEST(Distance, LeavesAQueryBeyondTheRangeOfRealUnrounded) {
  TestCall call;
  const Prepared prepared(call, {{{1, {0}, {}}}, {{1, {1e100}, {}}, {2, {1e-100}, {}}}});
  DistanceComputer computer(prepared.space, prepared.problem.table, prepared.problem.queries);
  computer.set_query(0);
  EXPECT_DOUBLE_EQ(computer.distance_to(0), 1e100);
  computer.set_query(1);
  EXPECT_DOUBLE_EQ(computer.distance_to(0), 1e-100);
}

TEST(Metrics, AreListedInTheOrderOfTheirEnum) {
  for (const MetricInfo& info : kMetrics) EXPECT_EQ(info_of(info.metric).name, info.name);
}

}  // namespace
}  // namespace pgp::match::test
