#include <algorithm>
#include <cmath>

#include "match/fixture.h"
#include "support/errors.h"
#include "support/instruction_sets.h"

namespace pgp::match::test {
namespace {

using pgp::test::ScopedLimit;

class Search : public KernelTest {
 protected:
  // A filter that passes on its work would still give the right answer.
  static void expect_exact_unaided(const Scenario& scenario,
                                   const Settings& settings = pgp::test::kTestSettings) {
    const std::string kernels = expect_exact(scenario, settings);
    EXPECT_TRUE(kernels.find(',') == std::string::npos || kernels == "tiled, bytes")
        << kernels << " ran for " << info_of(scenario.options.metric).name << " with "
        << scenario.table.size() << " rows of " << scenario.table[0].numbers.size();
  }

  static void for_every_metric(Scenario scenario) {
    for (const MetricInfo& info : kMetricsOfNumbers) {
      scenario.options.metric = info.metric;
      expect_exact(scenario);
    }
  }

  Generator random{7};
};
FOR_EVERY_VARIANT(Search);
FOR_BOXES(Search);

TEST_P(Search, EveryKernelFindsTheNearestUnderEveryMetric) {
  for (const MetricInfo& info : kMetricsOfNumbers) {
    for (const bool is_double : {false, true}) {
      const size_t width = is_double ? 6 : 19;
      expect_exact_unaided({random.uniform_examples(300, width),
                            random.uniform_examples(3, width),
                            {info.metric},
                            {.k = 4},
                            is_double});
    }
  }
}

TEST_P(Search, EveryKernelHandlesMixedFeatures) {
  for (const Metric metric : {Metric::kMixedEuclidean, Metric::kGower}) {
    for (const Missing missing : {Missing::kImpute, Missing::kSkip}) {
      for (const size_t width : {0, 14}) {
        Scenario scenario{random.uniform_examples(400, width),
                          random.uniform_examples(20, width),
                          {metric, 0, width > 0 ? Scale::kZscore : Scale::kNone, missing}};
        for (Examples* side : {&scenario.table, &scenario.queries}) {
          random.add_nominals(*side, 5);
          random.punch_holes(*side, 0.4);
        }
        scenario.queries[0].codes[0] = kNominalValues;
        for (Example& row : scenario.table) row.codes[1] = kNoCode;
        expect_exact(scenario);
      }
    }
  }
}

TEST_P(Search, IsExactAroundTheEdgesOfTiles) {
  size_t turn = 0;
  const auto check = [&](size_t rows, size_t queries, size_t width) {
    for (const Metric metric :
         {Metric::kL2, kMetricsOfNumbers[turn++ % kMetricsOfNumbers.size()].metric}) {
      expect_exact({random.uniform_examples(rows, width),
                    random.uniform_examples(queries, width),
                    {metric},
                    {.k = 3},
                    turn % 2 == 0});
    }
  };
  for (const size_t edge : {2, 4, 12, 16, 32, 64, 128, 256}) {
    for (const size_t size : {edge - 1, edge, edge + 1}) {
      check(size, 5, 9);
      check(150, size, 9);
      check(150, 5, size);
    }
  }
}

TEST_P(Search, FiltersManyRowsWithoutHelp) {
  for (const MetricInfo& info : kMetricsOfNumbers) {
    expect_exact_unaided(
        {random.uniform_examples(6000, 12), random.uniform_examples(6, 12), {info.metric}});
  }
  Scenario many{random.uniform_examples(3000, 20), random.uniform_examples(600, 20)};
  expect_exact_unaided(many);
  many.options.metric = Metric::kMixedEuclidean;
  random.add_nominals(many.table, 4);
  random.add_nominals(many.queries, 4);
  expect_exact_unaided(many);
}

TEST_P(Search, TakesAnyKAndAnyRadius) {
  const Examples rows = random.uniform_examples(2500, 4);
  const Examples queries(rows.begin(), rows.begin() + 4);
  for (const size_t k : {size_t{1}, size_t{129}, size_t{2499}, size_t{2500}, kEveryRow}) {
    for (const double radius : {-1.0, 0.0, 0.3, kInfinity}) {
      for (const Metric metric : {Metric::kL2, Metric::kKlSkipZeros}) {
        expect_exact_unaided({rows, queries, {metric}, {k, radius, k % 2 == 1}});
      }
    }
  }
}

TEST_P(Search, AppliesScalingAndSmoothing) {
  const auto number = [&] { return random.chance(0.5) ? 0 : std::floor(random.uniform() * 100); };
  for (const MetricInfo& info : kMetricsOfNumbers) {
    Scenario scenario{random.examples(1000, 10, number), random.examples(8, 10, number)};
    for (const Scale scale : {Scale::kZscore, Scale::kRange}) {
      scenario.options = info.is_divergence
                             ? MetricOptions{info.metric, scale == Scale::kRange ? 0.5 : 1e-60}
                             : MetricOptions{info.metric, 0, scale};
      expect_exact(scenario);
    }
  }
}

TEST_P(Search, LosesNothingToLargeOffsets) {
  for (const double offset : {1e4, 1.7e9, 1e15}) {
    const auto number = [&] { return offset + std::floor(random.uniform() * 64) / 8; };
    Scenario scenario{random.examples(900, 7, number), random.examples(6, 7, number)};
    scenario.is_double = offset > 1e4;
    expect_exact_unaided(scenario);
    for_every_metric(scenario);
  }
}

TEST_P(Search, SeparatesNearDuplicates) {
  for (const bool is_double : {false, true}) {
    const Examples centres = random.uniform_examples(3, 24);
    Examples rows = random.uniform_examples(1500, 24);
    for (size_t row = 0; row < rows.size(); ++row) {
      for (size_t i = 0; i < 24; ++i) {
        const double noise = rows[row].numbers[i] * (is_double ? 1e-12 : 1e-6);
        rows[row].numbers[i] = centres[row % 3].numbers[i] + noise;
      }
    }
    for_every_metric({rows, {rows.begin(), rows.begin() + 5}, {}, {.k = 7}, is_double});
  }
}

TEST_P(Search, BreaksTiesByIdAmongEqualRows) {
  const Examples rows = random.examples(3000, 3, [] { return 2.0; });
  Examples queries = random.uniform_examples(3, 3);
  queries.push_back(rows[0]);
  for_every_metric({rows, queries});
}

TEST_P(Search, RechecksQueriesWhoseListsOverflow) {
  const auto number = [&] { return random.chance(0.5) ? 1.0 : 2.0; };
  const ScopedLimit limit(pgp::test::gpu_memory(), 256 * kKiB);
  const std::string kernels =
      expect_exact({random.examples(20000, 1, number), random.examples(5, 1, number)});
  EXPECT_EQ(kernels.find("recheck") != std::string::npos, GetParam().device == On::kGpu) << kernels;
}

TEST_P(Search, CopesWithZerosAndMissingQueries) {
  const auto number = [&] { return random.chance(0.6) ? 0 : std::ceil(random.uniform() * 4); };
  Scenario scenario{random.examples(1200, 5, number), random.examples(30, 5, number)};
  scenario.queries[3].numbers.assign(5, 0);
  scenario.queries[9].numbers[2] = NAN;
  for_every_metric(scenario);
}

TEST_P(Search, CopesWithExtremeMagnitudes) {
  for (const int largest : {-1070, -140, -70, 70, 127, 1023}) {
    for (const int spread : {0, 2 * std::abs(largest)}) {
      const auto number = [&] {
        const int drop = random.chance(0.05) ? 0 : static_cast<int>(random.uniform() * spread);
        return std::ldexp(random.uniform(), largest - (largest > 0 ? drop : -drop / 2));
      };
      for_every_metric({random.examples(150, 3, number),
                        random.examples(6, 3, number),
                        {},
                        {.k = 3},
                        std::abs(largest) > 1000});
    }
  }
}

TEST_P(Search, KeepsOutliersThatTheSampleMissed) {
  Scenario scenario{random.uniform_examples(4000, 4), random.uniform_examples(6, 4)};
  for (size_t i = 0; i < 4; ++i) {
    scenario.table[100 + i].numbers[i] = scenario.queries[i].numbers[i] = std::pow(1e9, i + 1);
  }
  scenario.queries[4].numbers[0] = 1e100;
  for_every_metric(scenario);
}

TEST_P(Search, NeedsNoHelpOnASortedTable) {
  double next = 0;
  const Examples rows = random.examples(50000, 1, [&] { return next++; });
  const Examples queries = random.examples(4, 1, [&] { return next -= 300.25; });
  expect_exact_unaided({rows, queries, {Metric::kL1}});
}

TEST_P(Search, TakesTheWidestRows) {
  const Examples rows = random.uniform_examples(6, kMaxFeatures);
  for (const Metric metric : {Metric::kL2, Metric::kCorrelation, Metric::kKlSkipZeros}) {
    expect_exact({rows, {rows[2]}, {metric}, {.k = 2}});
  }
}

TEST_P(Search, GivesTheSameAnswerInSlicesAndWithLittleMemory) {
  Scenario scenario{random.uniform_examples(9000, 32), random.uniform_examples(70, 32)};
  for (const Metric metric : {Metric::kL2, Metric::kInnerProduct}) {
    scenario.options.metric = metric;
    expect_exact_unaided(scenario, {.threads = 1, .slice_bytes = 64 * kKiB});
    const ScopedLimit limit(pgp::test::gpu_memory(), kMiB);
    expect_exact_unaided(scenario);
  }
}

TEST_P(Search, ReusesWhatATableKeepsOnlyForTheSameSpace) {
  TestCall call(GetParam().device);
  TestCall on_cpu;
  const Prepared prepared(call, {random.uniform_examples(900, 6), random.uniform_examples(9, 6)});
  for (const MetricOptions& options : {MetricOptions{Metric::kL2},
                                       {Metric::kL2},
                                       {Metric::kL2, 0, Scale::kZscore},
                                       {Metric::kKl},
                                       {Metric::kKl, 5},
                                       {Metric::kL2}}) {
    const Space space(call, options, *prepared.table, false);
    const Problem problem{
        space, prepared.problem.table, prepared.problem.queries, {.k = 3}, prepared.table.get()};
    Processors<Processor> processors = processors_for(call, GetParam().kernel);
    Processors<Processor> reference = processors_for(on_cpu, Kernel::kTiled);
    EXPECT_TRUE(std::ranges::equal(find_neighbours(call, problem, processors, false).neighbours,
                                   find_neighbours(on_cpu, problem, reference, false).neighbours,
                                   {}, &Neighbour::row, &Neighbour::row));
  }
}

TEST_P(Search, StopsBeyondMaxResults) {
  const Examples rows = random.uniform_examples(200, 2);
  const auto error_with = [&](uint64_t max_results) {
    TestCall call(GetParam().device, {.threads = 3, .max_results = max_results});
    const Prepared prepared(call, {rows, rows, {}, {.max_distance = 2}});
    Processors<Processor> processors = processors_for(call, GetParam().kernel);
    return pgp::test::error_of([&] { find_neighbours(call, prepared.problem, processors, true); });
  };
  EXPECT_EQ(error_with(40000), std::nullopt);
  EXPECT_EQ(error_with(39999), ErrorCode::kLimitExceeded);
}

TEST_P(Search, FreesEverythingWhenCancelled) {
  const Scenario scenario{random.uniform_examples(3000, 8), random.uniform_examples(50, 8)};
  const size_t host_before = pgp::test::host_memory().used();
  const size_t gpu_before = pgp::test::gpu_memory().used();
  for (const uint64_t polls : {0, 70, 150, 300}) {
    TestCall call(GetParam().device, {.threads = 1});
    const Prepared prepared(call, scenario);
    Processors<Processor> processors = processors_for(call, GetParam().kernel);
    call.cancel_after(polls);
    EXPECT_THROW(find_neighbours(call, prepared.problem, processors, false), pgp::test::Cancelled);
  }
  EXPECT_EQ(pgp::test::host_memory().used(), host_before);
  EXPECT_EQ(pgp::test::gpu_memory().used(), gpu_before);
}

class CpuSearch : public Search {};
INSTANTIATE_TEST_SUITE_P(Match, CpuSearch,
                         testing::Values(Variant{On::kCpu, Kernel::kScan},
                                         Variant{On::kCpu, Kernel::kTiled},
                                         Variant{On::kCpu, Kernel::kBoxes}),
                         variant_name);

TEST_P(CpuSearch, IsExactOnEveryInstructionSet) {
  const size_t width = GetParam().kernel == Kernel::kBoxes ? 5 : 37;
  Scenario plain{random.uniform_examples(300, width), random.uniform_examples(14, width)};
  Scenario mixed = plain;
  for (Examples* side : {&mixed.table, &mixed.queries}) {
    random.add_nominals(*side, 3);
    random.punch_holes(*side, 0.3);
  }
  pgp::test::for_every_instruction_set([&] {
    for (const bool is_double : {false, true}) {
      plain.is_double = is_double;
      for_every_metric(plain);
    }
    for (const Metric metric : {Metric::kMixedEuclidean, Metric::kGower}) {
      for (const Missing missing : {Missing::kImpute, Missing::kSkip}) {
        mixed.options = {metric, 0, Scale::kNone, missing};
        expect_exact(mixed);
      }
    }
  });
}

}  // namespace
}  // namespace pgp::match::test
