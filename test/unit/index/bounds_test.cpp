// No row is nearer than its bound, and few rows have a bound below the k-th distance.
#include <numeric>

#include "index/fixture.h"
#include "support/instruction_sets.h"

namespace pgp::index {
namespace {

using match::Metric;

constexpr std::array kAllData{Data::kUniform,        Data::kLargeOffset, Data::kOutliers,
                              Data::kNearDuplicates, Data::kAllEqual,    Data::kSparse,
                              Data::kEveryMagnitude};

// As pgvector computes it, with its sums in so many lanes.
double single_distance(Metric metric, const Numbers& pattern, const Numbers& row, size_t lanes) {
  const auto sum = [&](auto term) {
    std::vector<float> parts(lanes);
    for (size_t i = 0; i < row.size(); ++i) {
      parts[i % lanes] += term(static_cast<float>(pattern[i]), static_cast<float>(row[i]));
    }
    return double{std::accumulate(parts.begin(), parts.end(), 0.0F)};
  };
  if (metric == Metric::kL1) return sum([](float p, float x) { return std::abs(p - x); });
  if (metric == Metric::kL2)
    return std::sqrt(sum([](float p, float x) { return (p - x) * (p - x); }));
  const double product = sum(std::multiplies<>());
  if (metric == Metric::kInnerProduct) return -product;
  const double norms =
      sum([](float p, float) { return p * p; }) * sum([](float, float x) { return x * x; });
  return 1 - std::clamp(product / std::sqrt(norms), -1.0, 1.0);
}

// Calls check(pattern, row, bound) for every pair, and returns how many had a bound.
template <class Check>
size_t check_pairs(Call& call, const CopyShape& shape, Data data, Precision precision,
                   const Check& check) {
  SCOPED_TRACE(concat(match::info_of(shape.metric).name, ", width ", shape.width, ", doubles ",
                      shape.is_double ? "yes" : "no", ", data ", static_cast<int>(data)));
  const std::vector<Numbers> all = make_rows(data, shape, 105, shape.width);
  TestIndex index(call, shape, {all.begin(), all.begin() + 20});
  index.fill(call, {all.begin(), all.end() - 5});
  std::vector<Query> queries;
  std::vector<const Numbers*> patterns;
  // Four of the rows, and five others.
  for (const Numbers& pattern : std::span(all).last(9)) {
    if (std::optional<EncodedQuery> encoded =
            index.copy.quantizer().encode_query(pattern, precision)) {
      queries.push_back({std::move(*encoded), {}, 1000});
      patterns.push_back(&pattern);
    }
  }
  if (queries.empty()) return 0;
  size_t bounded = 0;
  const std::vector<Candidates> found = index.search(call, queries);
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(found[i].rows.size(), 100U);
    EXPECT_FALSE(found[i].frontier);
    EXPECT_TRUE(std::is_sorted(found[i].rows.begin(), found[i].rows.end()));
    for (const Candidate& row : found[i].rows) {
      bounded += std::isfinite(row.least_distance) ? 1 : 0;
      check(*patterns[i], index.row_of(row).numbers, row.least_distance);
      if (testing::Test::HasFailure()) return bounded;
    }
  }
  return bounded;
}

void check_every_metric(test::On device, std::initializer_list<uint32_t> widths) {
  test::TestCall call(device);
  for (const match::MetricInfo& metric : match::kMetricsOfNumbers) {
    if (metric.is_mixed) continue;
    for (const Data data : kAllData) {
      size_t bounded = 0;
      for (const uint32_t width : widths) {
        for (const bool is_double : {false, true}) {
          const double smoothing = metric.is_divergence && width % 2 == 1 ? 0.5 : 0;
          const CopyShape shape{metric.metric, smoothing, width, is_double};
          bounded += check_pairs(call, shape, data, Precision::kDouble,
                                 [&](const Numbers& pattern, const Numbers& row, double bound) {
                                   const double distance = true_distance(shape, pattern, row);
                                   EXPECT_FALSE(distance < bound) << distance << " < " << bound;
                                 });
          if (testing::Test::HasFailure()) return;
        }
      }
      EXPECT_GT(bounded, 100U) << metric.name << static_cast<int>(data);
    }
  }
}

class Bounds : public OnDevice {};
ON_BOTH_DEVICES(Bounds);

TEST_P(Bounds, HoldForEveryMetric) { check_every_metric(GetParam(), {1, 2, 7, 64, 333}); }

TEST(InstructionSets, AllKeepTheBounds) {
  test::for_every_instruction_set([] { check_every_metric(test::On::kCpu, {3, 34}); });
}

TEST_P(Bounds, HoldForTheWidestRows) {
  test::TestCall call(GetParam());
  // Signs alone make the largest product of integers.
  const CopyShape shape{Metric::kInnerProduct, 0, 65536};
  const Numbers ones(shape.width, 1);
  const Numbers minus_ones(shape.width, -1);
  TestIndex index(call, shape, {Numbers(shape.width, 0)});
  index.fill(call, {ones, minus_ones});
  std::vector<Query> queries;
  queries.push_back(
      {index.copy.quantizer().encode_query(ones, Precision::kDouble).value_or(EncodedQuery{}),
       {},
       5});
  const std::vector<Candidates> found = index.search(call, queries);
  ASSERT_EQ(found[0].rows.size(), 2U);
  for (const Candidate& row : found[0].rows) {
    const double distance = true_distance(shape, ones, index.row_of(row).numbers);
    EXPECT_LE(row.least_distance, distance);
    EXPECT_GT(row.least_distance, distance - 1000);
  }
}

TEST_P(Bounds, HoldForSumsInSinglePrecision) {
  test::TestCall call(GetParam());
  for (const Metric metric : {Metric::kL2, Metric::kL1, Metric::kCosine, Metric::kInnerProduct}) {
    for (const Data data : kAllData) {
      size_t bounded = 0;
      for (const uint32_t width : {1, 3, 48, 768}) {
        bounded += check_pairs(call, {metric, 0, width}, data, Precision::kSingle,
                               [&](const Numbers& pattern, const Numbers& row, double bound) {
                                 for (const size_t lanes : {1, 16}) {
                                   const double value =
                                       single_distance(metric, pattern, row, lanes);
                                   EXPECT_FALSE(value < bound) << value << " < " << bound;
                                 }
                               });
        if (HasFailure()) return;
      }
      EXPECT_GT(bounded, 100U);
    }
  }
}

TEST_P(Bounds, LeaveFewRowsToMeasure) {
  test::TestCall call(GetParam());
  for (const match::MetricInfo& metric : match::kMetricsOfNumbers) {
    if (metric.is_mixed) continue;
    for (const Data data : {Data::kUniform, Data::kLargeOffset}) {
      // Shares and directions differ by less than the bounds allow for rounding.
      const bool ignores_size = metric.is_divergence || metric.metric == Metric::kCosine;
      if (data == Data::kLargeOffset && ignores_size) continue;
      const CopyShape shape{metric.metric, 0, 96};
      std::vector<Numbers> rows = make_rows(data, shape, 5001, 1);
      const Numbers pattern = rows.back();
      rows.pop_back();
      std::vector<Numbers> sample(rows.begin(), rows.begin() + 100);
      sample[0].assign(shape.width, 1e12);
      TestIndex index(call, shape, sample);
      index.fill(call, rows);
      Numbers distances;
      for (const Numbers& row : rows) distances.push_back(true_distance(shape, pattern, row));
      std::ranges::sort(distances);
      std::vector<Query> queries;
      queries.push_back({index.copy.quantizer()
                             .encode_query(pattern, Precision::kDouble)
                             .value_or(EncodedQuery{}),
                         {},
                         64});
      EXPECT_GT(index.search(call, queries)[0].frontier, distances[9]) << metric.name;
    }
  }
}

}  // namespace
}  // namespace pgp::index
