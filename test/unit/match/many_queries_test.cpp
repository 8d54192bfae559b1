// With over 128 queries of up to 128 columns, Hopper's tensor kernel is another one.
#include "match/fixture.h"

namespace pgp::match::test {
namespace {

class ManyQueries : public KernelTest {
 protected:
  Generator random{11};
};
INSTANTIATE_TEST_SUITE_P(Match, ManyQueries, testing::Values(Variant{On::kGpu, Kernel::kTensor}),
                         variant_name);

TEST_P(ManyQueries, AreExactAroundTheEdgesOfTiles) {
  const auto check = [&](size_t rows, size_t queries, size_t width) {
    for (const Metric metric : {Metric::kL2, Metric::kInnerProduct}) {
      const Scenario scenario{
          random.uniform_examples(rows, width), random.uniform_examples(queries, width), {metric}};
      EXPECT_EQ(expect_exact(scenario), "tensor");
    }
  };
  for (const size_t edge : {32, 64, 96, 128, 192, 256}) {
    for (const size_t size : {edge - 1, edge, edge + 1}) {
      check(size, 130, 9);
      check(700, size + 128, 9);
      check(700, 130, size);
    }
  }
}

TEST_P(ManyQueries, KeepOutliersAndTakeARadius) {
  Scenario scenario{random.uniform_examples(2000, 20), random.uniform_examples(300, 20)};
  for (const size_t row : {0, 777, 1999}) scenario.table[row].numbers[3] = 1e9;
  scenario.queries[5].numbers[3] = 1e9;
  expect_exact(scenario);
  scenario.goal = {kEveryRow, 1.2};
  expect_exact(scenario);
}

// Each block goes round its ring of stages many times. Measuring every pair would take too long.
TEST_P(ManyQueries, FindWhatTheCpuFindsInALongTable) {
  for (const size_t width : {10, 100}) {
    const Scenario scenario{random.uniform_examples(70'001, width),
                            random.uniform_examples(4000, width)};
    const auto rows_found = [&](On device, Kernel kernel) {
      TestCall call(device);
      const Prepared prepared(call, scenario);
      Processors<Processor> processors = processors_for(call, kernel);
      const NeighbourLists lists = find_neighbours(call, prepared.problem, processors, false);
      // A second kernel on the GPU would mean that the first gave up. The CPU may add a first pass.
      EXPECT_TRUE(device == On::kCpu || call.kernels().size() == 1);
      std::vector<RowNumber> rows;
      for (const Neighbour& neighbour : lists.neighbours) rows.push_back(neighbour.row);
      return rows;
    };
    EXPECT_EQ(rows_found(On::kGpu, Kernel::kTensor), rows_found(On::kCpu, Kernel::kTiled));
  }
}

}  // namespace
}  // namespace pgp::match::test
