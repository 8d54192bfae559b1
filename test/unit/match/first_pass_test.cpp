// Joins of many columns on the CPU, which take a first pass in bytes where that pays.
#include "core/base/text.h"
#include "cpu/families.h"
#include "cpu/prune/kernels.h"
#include "match/fixture.h"
#include "support/instruction_sets.h"
#include "support/spectra.h"

namespace pgp::match::test {
namespace {

using pgp::test::Spectrum;

Examples examples_of(Spectrum spectrum, size_t count, size_t width, unsigned seed) {
  Examples made;
  for (std::vector<double>& vector : pgp::test::make_vectors(spectrum, count, width, seed)) {
    made.push_back({static_cast<int64_t>(made.size()), std::move(vector), {}});
  }
  return made;
}

class FirstPassJoin : public KernelTest {};
INSTANTIATE_TEST_SUITE_P(Match, FirstPassJoin, testing::Values(Variant{On::kCpu, Kernel::kTiled}),
                         variant_name);

TEST_P(FirstPassJoin, IsExactOnEveryKindOfRows) {
  for (const Spectrum spectrum : pgp::test::kSpectra) {
    Scenario scenario{examples_of(spectrum, 2500, 45, 1), examples_of(spectrum, 27, 45, 2)};
    scenario.queries[1] = scenario.table[1];
    scenario.queries[2].numbers.assign(45, 0);
    scenario.table[7].numbers.assign(45, 0);
    for (double& number : scenario.queries[3].numbers) number *= 1e6;
    scenario.queries[4].numbers[0] = 1e30;
    for (const Metric metric :
         {Metric::kL2, Metric::kCosine, Metric::kCorrelation, Metric::kInnerProduct}) {
      scenario.options.metric = metric;
      scenario.goal = {.k = 6, .exclude_self = metric == Metric::kCosine};
      EXPECT_EQ(expect_exact(scenario), pgp::test::multiplies_bytes() ? "tiled, bytes" : "tiled");
      scenario.goal = {.max_distance = metric == Metric::kInnerProduct ? -1 : 0.5};
      expect_exact(scenario, {.threads = 2, .slice_bytes = 100 * kKiB});
    }
  }
}

TEST_P(FirstPassJoin, IsExactUnderDivergences) {
  Generator random(3);
  const auto number = [&] { return random.chance(0.02) ? 0 : std::ceil(random.uniform() * 50); };
  Scenario scenario{random.examples(2000, 40, number), random.examples(30, 40, number)};
  for (const Metric metric : {Metric::kKl, Metric::kKlSkipZeros}) {
    for (const double smoothing : {0.0, 0.5}) {
      scenario.options = {metric, smoothing};
      expect_exact(scenario);
    }
  }
}

// A rotation pays only for more pairs than a test can measure, so the scan checks some queries.
std::string expect_as_scanned(const Scenario& scenario) {
  constexpr size_t kChecked = 60;
  TestCall call;
  const Prepared prepared(call, scenario);
  Processors<Processor> tiles = processors_for(call, Kernel::kTiled);
  const NeighbourLists found = find_neighbours(call, prepared.problem, tiles, false);
  std::string kernels = comma_list(call.kernels());
  Problem few = prepared.problem;
  few.queries.count = kChecked;
  Processors<Processor> scan = processors_for(call, Kernel::kScan);
  const NeighbourLists expected = find_neighbours(call, few, scan, false);
  for (size_t query = 0; query < kChecked; ++query) {
    EXPECT_TRUE(std::ranges::equal(found.of(query), expected.of(query), {}, &Neighbour::row,
                                   &Neighbour::row))
        << "query " << query;
  }
  return kernels;
}

TEST(RotatedJoin, IsExactOnEveryKindOfRows) {
  for (const Spectrum spectrum : pgp::test::kSpectra) {
    Scenario scenario{examples_of(spectrum, 26'000, 90, 4), examples_of(spectrum, 1000, 90, 5)};
    for (double& number : scenario.queries[3].numbers) number *= 1e6;
    for (const Metric metric : {Metric::kL2, Metric::kCosine, Metric::kInnerProduct}) {
      scenario.options.metric = metric;
      const std::string kernels = expect_as_scanned(scenario);
      if (spectrum != Spectrum::kFalling && spectrum != Spectrum::kFlat) continue;
      EXPECT_EQ(kernels.ends_with("axes"), spectrum == Spectrum::kFalling) << kernels;
    }
  }
}

TEST(RotatedJoin, IsExactOnEveryInstructionSet) {
  const Scenario scenario{examples_of(Spectrum::kFalling, 20'000, 64, 6),
                          examples_of(Spectrum::kFalling, 900, 64, 7)};
  pgp::test::for_every_byte_product(
      [&] { EXPECT_TRUE(expect_as_scanned(scenario).ends_with("axes")); });
}

}  // namespace
}  // namespace pgp::match::test
