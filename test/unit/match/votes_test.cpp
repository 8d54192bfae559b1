#include "core/match/votes.h"

#include <cmath>

#include "match/fixture.h"

namespace pgp::match::test {
namespace {

// Searches for 0 among rows of one number, each given with its outcome.
class Line {
 public:
  explicit Line(const std::vector<std::pair<double, double>>& rows, size_t k = kEveryRow)
      : prepared_(call_, scenario_of(rows, k)) {
    for (const auto& row : rows) prepared_.table->outcomes.push_back(row.second);
    prepared_.problem.table = prepared_.table->rows();
  }

  std::vector<std::pair<Code, double>> votes(Weights weights) {
    const Ballots ballots = classify(call_, prepared_.problem, processors_, weights);
    std::vector<std::pair<Code, double>> found;
    for (const Vote& vote : ballots.of(0)) found.emplace_back(vote.label, vote.share);
    return found;
  }
  double mean(Weights weights) {
    return regress(call_, prepared_.problem, processors_, weights)[0];
  }

 private:
  static Scenario scenario_of(const std::vector<std::pair<double, double>>& rows, size_t k) {
    Scenario scenario{{}, {{0, {0}, {}}}, {}, {k}, true};
    for (const auto& row : rows) scenario.table.push_back({1, {row.first}, {}});
    return scenario;
  }

  TestCall call_;
  Prepared prepared_;
  Processors<Processor> processors_ = processors_for(call_, Kernel::kAuto);
};

using Votes = std::vector<std::pair<Code, double>>;

TEST(Votes, FollowTheWeights) {
  Line line({{1, 7}, {2, 3}, {3, 3}});
  EXPECT_EQ(line.votes(Weights::kUniform), (Votes{{3, 2.0 / 3}, {7, 1.0 / 3}}));
  EXPECT_EQ(line.votes(Weights::kDistance), (Votes{{7, 6.0 / 11}, {3, 5.0 / 11}}));
  EXPECT_EQ(line.votes(Weights::kLinear), (Votes{{3, 7.0 / 12}, {7, 5.0 / 12}}));
  EXPECT_DOUBLE_EQ(line.mean(Weights::kUniform), 13.0 / 3);
  EXPECT_DOUBLE_EQ(line.mean(Weights::kDistance), 57.0 / 11);
  EXPECT_DOUBLE_EQ(line.mean(Weights::kLinear), 56.0 / 12);
}

TEST(Votes, TieGoesToTheNearerLabel) {
  Line line({{1, 9}, {2, 4}, {3, 4}, {4, 9}});
  EXPECT_EQ(line.votes(Weights::kUniform), (Votes{{9, 0.5}, {4, 0.5}}));
  EXPECT_EQ(line.votes(Weights::kLinear), (Votes{{9, 0.5}, {4, 0.5}}));
}

TEST(Votes, OnlyExactMatchesCountUnderInverseDistance) {
  Line line({{0, 1}, {1e-300, 2}, {1, 2}});
  EXPECT_EQ(line.votes(Weights::kDistance), (Votes{{1, 1}, {2, 0}}));
}

TEST(Votes, AreEqualWhereTheWeightsAreZeroOrUndefined) {
  EXPECT_EQ(Line({{5, 8}}).votes(Weights::kLinear), (Votes{{8, 1}}));
  EXPECT_EQ(Line({{0, 2}, {0, 4}}).mean(Weights::kLinear), 3);
}

TEST(Votes, DoNotOverflow) {
  Line line({{1e-320, 1e308}, {1e-320, 1.5e308}});
  EXPECT_DOUBLE_EQ(line.mean(Weights::kDistance), 1.25e308);
}

TEST(Votes, DoNotDependOnTheOrderOfRowsWithOneId) {
  EXPECT_EQ(Line({{1, 5}, {1, 6}}, 1).mean(Weights::kUniform), 5);
  EXPECT_EQ(Line({{1, 6}, {1, 5}}, 1).mean(Weights::kUniform), 5);
}

TEST(Votes, AreAbsentWithoutNeighbours) {
  Line line({});
  EXPECT_EQ(line.votes(Weights::kUniform), Votes{});
  EXPECT_TRUE(std::isnan(line.mean(Weights::kUniform)));
}

}  // namespace
}  // namespace pgp::match::test
