#include "clusters/fixture.h"
#include "core/clusters/nearest_centres.h"
#include "support/instruction_sets.h"

namespace pgp::clusters::test {
namespace {

std::vector<double> joined(const Numbers& numbers) {
  std::vector<double> all;
  for (const std::vector<double>& row : numbers) all.insert(all.end(), row.begin(), row.end());
  return all;
}

// For each row by id, its distance from each centre.
Numbers distances_to(Clustering& on, std::span<const double> centres) {
  const CentreRows rows(on.call, centres, on.rows->width);
  return Distances(on.space, rows.table().rows, on.table().rows).between;
}

size_t first_nearest(const std::vector<double>& distances) {
  return std::ranges::min_element(distances) - distances.begin();
}

Partition kmeans_from(Clustering& on, const Numbers& centres, size_t max_rounds) {
  const auto rows = table_of({centres, {}, true}, 3);
  const Table start{rows->rows(), rows.get()};
  return kmeans(on.context, on.processors, on.table(), {centres.size(), max_rounds}, &start);
}

// One of Lloyd's rounds, in long double.
std::vector<double> moved_centres(Clustering& on, const Numbers& numbers,
                                  std::vector<double> centres) {
  const size_t width = numbers[0].size();
  const Numbers distances = distances_to(on, centres);
  const bool is_cosine = on.space.metric() == Metric::kCosine;
  const auto fit = [&](size_t i) {
    return is_cosine && !on.space.columns().empty() ? on.space.columns()[i] : match::ColumnFit{};
  };
  const auto length_of = [](const std::vector<long double>& values) {
    return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0L));
  };
  for (size_t centre = 0; centre < centres.size() / width; ++centre) {
    std::vector<long double> sums(width);
    size_t size = 0;
    for (size_t row = 0; row < numbers.size(); ++row) {
      if (first_nearest(distances[row]) != centre) continue;
      std::vector<long double> values;
      for (size_t i = 0; i < width; ++i) values.push_back(fit(i).scaled(numbers[row][i]));
      const long double length = is_cosine ? length_of(values) : 1;
      for (size_t i = 0; i < width && length > 0; ++i) sums[i] += values[i] / length;
      ++size;
    }
    const long double divisor = is_cosine ? length_of(sums) : size;
    for (size_t i = 0; i < width && divisor > 0; ++i) {
      centres[centre * width + i] =
          static_cast<double>(fit(i).shift + sums[i] / divisor * fit(i).spread / fit(i).factor);
    }
  }
  return centres;
}

// Each round is checked from the centres that the last one gave, since a mean's last bit can decide
// a tie.
void expect_rounds(On device, const Scenario& scenario, size_t k) {
  Clustering on(device, scenario);
  SCOPED_TRACE(concat(on.space.signature(), ", k ", k, ", width ", on.rows->width));
  const Numbers start(scenario.numbers.begin(), scenario.numbers.begin() + k);
  std::vector<double> expected;
  for (size_t rounds = 0; rounds < 6; ++rounds) {
    const Partition found = kmeans_from(on, start, rounds);
    const std::vector<double> centres(found.centres.numbers.begin(), found.centres.numbers.end());
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_NEAR(centres[i], expected[i], 1e-13 * (std::abs(expected[i]) + 100));
    }
    const Numbers distances = distances_to(on, centres);
    std::vector<size_t> sizes(k);
    for (size_t row = 0; row < distances.size(); ++row) {
      const size_t nearest = first_nearest(distances[row]);
      ASSERT_EQ(found.members[row].cluster, nearest + 1) << "row " << row << ", round " << rounds;
      ASSERT_EQ(found.members[row].measure, distances[row][nearest]);
      ++sizes[nearest];
    }
    EXPECT_TRUE(std::ranges::equal(found.centres.sizes, sizes));
    expected = moved_centres(on, scenario.numbers, centres);
  }
}

using Kmeans = DeviceTest;
ON_BOTH_DEVICES(Kmeans);

TEST_P(Kmeans, RoundsAreLloyds) {
  unsigned seed = 0;
  for (const Metric metric : {Metric::kL2, Metric::kCosine}) {
    for (const match::Scale scale : {match::Scale::kNone, match::Scale::kZscore}) {
      for (const auto& [width, k] : {std::pair(1, 1), {2, 9}, {3, 70}, {37, 13}}) {
        Numbers numbers = grouped_numbers(++seed, 400, width, 6, 4);
        numbers[seed % 2 == 0 ? 3 : 300].assign(width, 0);
        expect_rounds(GetParam(), {numbers, {.metric = metric, .scale = scale}, seed % 3 == 0}, k);
      }
    }
    expect_rounds(GetParam(), scenario_with_few_repeats(metric), 7);
  }
}

TEST_P(Kmeans, OffsetsAndOutliersChangeNothing) {
  for (const double far : {1e9, 1e30, 1e200, 1.7e308}) {
    Numbers numbers = grouped_numbers(7, 200, 3, 4, 4);
    for (size_t row = 0; row < numbers.size(); row += far == 1e9 ? 1 : 50) numbers[row][1] += far;
    expect_rounds(GetParam(), {numbers, {}, true}, 5);
  }
}

// Returns the kernels that ran.
std::string expect_bounds(Clustering& on, const std::vector<double>& centres) {
  const Points points(on.context, on.table());
  NearestCentres nearest(on.context, on.processors, points);
  const CentreRows rows(on.call, centres, on.rows->width);
  Buffer<RowNumber> chosen;
  for (RowNumber point = 0; point < points.count(); point += 1 + point % 3 / 2) {
    chosen.push_back(point);
  }
  std::vector<Assignment> found(points.count(), {kNoRow, 0, 0});
  nearest.assign(rows.table(), chosen,
                 [&](RowNumber point, const Assignment& own) { found[point] = own; });
  const Numbers all = distances_to(on, centres);
  for (const RowNumber point : chosen) {
    std::vector<double> distances = all[points.members(point)[0]];
    EXPECT_EQ(found[point].centre, first_nearest(distances));
    std::ranges::sort(distances);
    EXPECT_GE(found[point].own, nearest.span_of(distances[0]));
    EXPECT_LE(found[point].others, nearest.span_of(distances[1]));
    if (testing::Test::HasFailure()) break;
  }
  return comma_list(on.call.kernels());
}

// Rows close to their centres leave nothing for a search, which would hide a kernel's mistakes.
void expect_screening_alone(On device, size_t width, size_t k, size_t gpu_bytes = SIZE_MAX) {
  std::mt19937 random(width);
  Numbers centres(k, std::vector<double>(width));
  for (size_t i = 0; i < k * width; ++i) {
    centres[i / width][i % width] = static_cast<double>(width < 4 ? 999 * i : random() % 999);
  }
  Numbers numbers;
  for (size_t row = 0; row < 700; ++row) {
    numbers.push_back(centres[random() % k]);
    for (double& number : numbers.back()) number += static_cast<double>(random() % 99);
  }
  Clustering on(device, {numbers});
  on.call.memory(Location::kGpu)->set_limit(gpu_bytes);
  EXPECT_EQ(expect_bounds(on, joined(centres)), "nearest centre") << width << " columns";
}

TEST_P(Kmeans, ScreeningDecidesClearCases) {
  const auto check = [] {
    for (const auto& [width, k] : {std::pair(1, 2), {3, 7}, {16, 64}, {33, 13}, {70, 131}}) {
      expect_screening_alone(GetParam(), width, k);
    }
  };
  if (GetParam() == On::kCpu) return pgp::test::for_every_instruction_set(check);
  check();
  // The points do not fit, and pass through in batches.
  expect_screening_alone(On::kGpu, 512, 20, 600 * kKiB);
}

TEST_P(Kmeans, BoundsHoldWhereCentresTie) {
  for (const Metric metric : {Metric::kL2, Metric::kCosine}) {
    for (const auto& [width, k] : {std::pair(2, 1100), {5, 100}, {300, 40}}) {
      const Numbers numbers = grouped_numbers(width, 1200, width, 3, 2);
      Clustering on(GetParam(), {{numbers.begin(), numbers.begin() + 300}, {metric}});
      expect_bounds(on, joined({numbers.end() - k, numbers.end()}));
    }
  }
}

TEST_P(Kmeans, TheAnswerFollowsFromTheSeedAlone) {
  Scenario scenario{grouped_numbers(1, 9000, 40, 2, 99), {}, true};
  for (std::vector<double>& row : scenario.numbers) row[0] /= 7;
  const auto centres_of = [&](On device, unsigned shuffle, uint64_t seed) {
    Clustering on(device, scenario, shuffle, {.threads = shuffle});
    const Partition found = kmeans(on.context, on.processors, on.table(), {5, 4, seed}, nullptr);
    return std::vector(found.centres.numbers.begin(), found.centres.numbers.end());
  };
  const std::vector<double> first = centres_of(On::kCpu, 1, 0);
  EXPECT_EQ(first.size(), 5U * 40);
  EXPECT_EQ(centres_of(GetParam(), 3, 0), first);
  EXPECT_NE(centres_of(GetParam(), 2, 1), first);
}

TEST_P(Kmeans, TheStartFindsEveryDistantGroup) {
  Numbers numbers;
  for (size_t group = 0; group < 40; ++group) {
    const double place = group < 36 ? 1e3 * group : std::pow(1e3, group - 33);
    for (size_t i = 0; i < 3 + group % 5 * 20; ++i) numbers.push_back({place, 0.01 * i});
  }
  Clustering on(GetParam(), {numbers, {}, true});
  for (uint64_t seed = 0; seed < 5; ++seed) {
    const Partition found = kmeans(on.context, on.processors, on.table(), {40, 9, seed}, nullptr);
    EXPECT_EQ(found.centres.sizes.size(), 40U);
    EXPECT_LT(std::ranges::max(found.members, {}, &Membership::measure).measure, 1);
  }
}

TEST_P(Kmeans, FewerDirectionsGiveFewerClusters) {
  Clustering on(GetParam(), {{{1, 0}, {0, 3}, {2, 0}, {0, 0}, {0, 1}, {4, 0}}, {Metric::kCosine}});
  const Partition found = kmeans(on.context, on.processors, on.table(), {4}, nullptr);
  EXPECT_TRUE(std::ranges::equal(found.centres.numbers, std::array{1, 0, 0, 1}));
}

}  // namespace
}  // namespace pgp::clusters::test
