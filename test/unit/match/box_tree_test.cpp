// Rows of few columns, in tables that are long enough for a tree of several levels.
#include <cmath>

#include "core/base/text.h"
#include "match/fixture.h"

namespace pgp::match::test {
namespace {

// Rows around 20 centres, whose spreads differ.
Examples places(Generator& random, size_t count, size_t width, double offset = 0) {
  const Examples centres = Generator(1).uniform_examples(20, width);
  Examples rows = random.uniform_examples(count, width);
  for (size_t row = 0; row < count; ++row) {
    const size_t centre = row % centres.size();
    for (size_t i = 0; i < width; ++i) {
      double& number = rows[row].numbers[i];
      number = offset + centres[centre].numbers[i] +
               std::ldexp(number, -2 - static_cast<int>(centre / 2));
    }
  }
  return rows;
}

class BoxSearch : public KernelTest {
 protected:
  Generator random{21};
};
FOR_BOXES(BoxSearch);

TEST_P(BoxSearch, FindsTheNearestPlacesUnaided) {
  for (const size_t width : {1, 2, 3, 8}) {
    Scenario scenario{places(random, 20'000, width), places(random, 30, width)};
    for (const Metric metric : {Metric::kL2, Metric::kL1, Metric::kChebyshev, Metric::kGower}) {
      scenario.options.metric = metric;
      EXPECT_EQ(expect_exact(scenario), "boxes") << width;
    }
  }
}

TEST_P(BoxSearch, TakesAnyGoal) {
  const Examples rows = places(random, 9000, 2);
  const Examples queries(rows.begin(), rows.begin() + 40);
  for (const size_t k : {size_t{1}, size_t{31}, size_t{32}, size_t{700}, kEveryRow}) {
    for (const double radius : {0.0, 0.002, 0.05}) {
      expect_exact({rows, queries, {}, {k, radius, k % 2 == 1}});
    }
  }
}

TEST_P(BoxSearch, IsExactWithOffsetsOutliersAndFarQueries) {
  for (const double offset : {0.0, 1.7e9}) {
    Scenario scenario{places(random, 6000, 3, offset), places(random, 30, 3, offset)};
    scenario.is_double = true;
    for (size_t i = 0; i < 70; ++i) scenario.table[50 * i].numbers[i % 3] = std::pow(-7, i);
    for (size_t i = 0; i < 20; ++i) scenario.queries[i].numbers[i % 3] = std::pow(-700, i);
    for (const Metric metric : {Metric::kL2, Metric::kL1, Metric::kCosine}) {
      scenario.options.metric = metric;
      expect_exact(scenario);
    }
  }
}

TEST_P(BoxSearch, SettlesTiesAmongManyEqualRows) {
  const auto number = [&] { return std::floor(random.uniform() * 4); };
  Scenario scenario{random.examples(8000, 2, number), {}};
  // Some ids come many times, and some rows differ by less than single precision shows.
  for (size_t row = 0; row < scenario.table.size(); ++row) {
    Example& example = scenario.table[row];
    if (row % 3 == 0) example.id = -100 - static_cast<int64_t>(row % 4);
    if (example.numbers[0] == 3) example.numbers[1] += 1e-13 * static_cast<double>(row % 5);
  }
  scenario.is_double = true;
  scenario.queries.assign(scenario.table.begin(), scenario.table.begin() + 24);
  scenario.queries.push_back({0, {0.5, 1.5}, {}});
  for (const bool exclude_self : {false, true}) {
    scenario.goal = {7, kInfinity, exclude_self};
    expect_exact(scenario);
  }
}

// Each split can then take only a few rows off the rest.
TEST_P(BoxSearch, IsExactOnRowsThatSplitUnevenly) {
  const auto number = [&] { return random.chance(0.03) ? std::exp(30 * random.uniform()) : 0; };
  expect_exact({random.examples(9000, 32, number), random.examples(20, 32, number)});
}

std::vector<RowNumber> rows_found(Call& call, const Problem& problem, Kernel kernel) {
  Processors<Processor> processors = processors_for(call, kernel);
  std::vector<RowNumber> rows;
  for (const Neighbour& neighbour : find_neighbours(call, problem, processors, false).neighbours) {
    rows.push_back(neighbour.row);
  }
  return rows;
}

// Measuring every pair would take too long.
TEST_P(BoxSearch, FindsWhatTheTilesFindForManyQueries) {
  TestCall on_cpu;
  const Prepared prepared(on_cpu, {places(random, 40'000, 3), places(random, 5000, 3)});
  Problem self_join = prepared.problem;
  self_join.queries = self_join.table;
  self_join.goal.exclude_self = true;
  for (const Problem& problem : {prepared.problem, self_join}) {
    const std::vector<RowNumber> expected = rows_found(on_cpu, problem, Kernel::kTiled);
    TestCall call(GetParam().device);
    EXPECT_EQ(rows_found(call, problem, Kernel::kBoxes), expected);
    EXPECT_EQ(comma_list(call.kernels()), "boxes");
  }
}

std::string kernels_chosen(const Problem& problem) {
  TestCall call;
  const std::vector<RowNumber> found = rows_found(call, problem, Kernel::kAuto);
  std::string kernels = comma_list(call.kernels());
  Problem transient = problem;
  transient.input = nullptr;
  EXPECT_EQ(found, rows_found(call, transient, Kernel::kTiled));
  return kernels;
}

TEST(BoxChoice, FollowsTheRowsAndNotTheirWidth) {
  Generator random(22);
  Scenario scenario{random.uniform_examples(12'000, 24), random.uniform_examples(24'000, 24)};
  TestCall call;
  EXPECT_EQ(kernels_chosen(Prepared(call, scenario).problem), "boxes, tiled");
  for (Examples* side : {&scenario.table, &scenario.queries}) {
    for (Example& example : *side) {
      for (size_t i = 2; i < 24; ++i) example.numbers[i] = example.numbers[i % 2] * i;
    }
  }
  EXPECT_EQ(kernels_chosen(Prepared(call, scenario).problem), "boxes");
}

TEST(BoxChoice, MakesATreeForSinglePatternsOnceTheyComeOften) {
  Generator random(23);
  TestCall call;
  const Prepared prepared(call, {places(random, 20'000, 2), places(random, 1, 2)});
  EXPECT_EQ(kernels_chosen(prepared.problem), "scan");
  for (int i = 0; i < 50; ++i) rows_found(call, prepared.problem, Kernel::kAuto);
  EXPECT_EQ(kernels_chosen(prepared.problem), "boxes");
  EXPECT_GT(prepared.table->derived().bytes(Location::kHost), 0U);
  EXPECT_LE(prepared.table->derived().bytes(Location::kHost),
            BoxTree::bytes_for(prepared.problem.table));
}

TEST(BoxChoice, LeavesAPatternWithManyMatchesToAllThreads) {
  Generator random(25);
  TestCall call;
  Prepared prepared(call, {places(random, 20'000, 2), places(random, 1, 2)});
  BoxTree::of(call, prepared.problem);
  prepared.problem.goal = {.max_distance = 0.001};
  EXPECT_EQ(kernels_chosen(prepared.problem), "boxes");
  for (const size_t k : {size_t{9000}, kEveryRow}) {
    prepared.problem.goal = {k, 0.9};
    EXPECT_EQ(kernels_chosen(prepared.problem), "boxes, scan");
  }
}

TEST(BoxChoice, DoesWithoutATreeThatDoesNotFit) {
  Generator random(24);
  TestCall call;
  const Prepared prepared(call, {places(random, 60'000, 2), places(random, 2000, 2)});
  {
    const pgp::test::ScopedLimit limit(pgp::test::host_memory(), 3 * kMiB);
    EXPECT_EQ(kernels_chosen(prepared.problem), "tiled");
  }
  EXPECT_EQ(kernels_chosen(prepared.problem), "boxes");
}

}  // namespace
}  // namespace pgp::match::test
