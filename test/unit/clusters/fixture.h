// Seeded tables full of ties, and a call that clusters them on a chosen device.
#pragma once

#include <random>

#include "core/clusters/clusters.h"
#include "core/clusters/screening.h"
#include "support/test_call.h"

namespace pgp::clusters::test {

using match::Metric;
using pgp::test::On;
using pgp::test::TestCall;

// A row's id is three times its position here, less 7.
using Numbers = std::vector<std::vector<double>>;
inline int64_t id_at(size_t position) { return 3 * static_cast<int64_t>(position) - 7; }

// Whole numbers around `groups` centres: the smaller `spread` is, the more rows are equal. A tenth
// of the rows lie anywhere.
Numbers grouped_numbers(unsigned seed, size_t rows, size_t width, size_t groups, int spread);

struct Scenario {
  Numbers numbers;
  match::MetricOptions options{};
  bool is_double = false;
};

// With the rows in the order that `shuffle` draws. Under a metric of bits an odd number is a set
// bit. Under a mixed one the first number is also a nominal feature, and a multiple of 7 is
// missing.
std::unique_ptr<match::FeatureTable> table_of(const Scenario& scenario, unsigned shuffle);

// Over 1 MB of rows, of which so few are equal that they are not folded. Some are zeros.
Scenario scenario_with_few_repeats(Metric metric);

// One scenario for each symmetric metric, with zeros and equal rows among its rows.
std::vector<Scenario> scenarios_of_every_metric(unsigned seed, size_t rows);

class Clustering {
 public:
  Clustering(On device, const Scenario& scenario, unsigned shuffle = 1,
             const Settings& settings = pgp::test::kTestSettings);

  Table table() const { return {rows->rows(), rows.get()}; }

  TestCall call;
  std::unique_ptr<match::FeatureTable> rows;
  match::Space space;
  Context context;
  Processors<Processor> processors;
};

// The ids of the rows that the metric can use, ascending, and the distances between all of those.
// The distances are the product's own, which the tests of matching hold to the formulas.
struct Distances {
  Distances(const match::Space& space, const match::Rows& table, const match::Rows& queries);
  explicit Distances(const Clustering& on)
      : Distances(on.space, on.table().rows, on.table().rows) {}

  size_t count() const { return ids.size(); }

  std::vector<int64_t> ids;  // of the queries
  Numbers between;           // by query, and then by row
};

// `labels` are any numbers, and negative for noise.
void expect_members(std::span<const Membership> found, const std::vector<int64_t>& ids,
                    const std::vector<int>& labels, const std::vector<double>& measures);

class DeviceTest : public testing::TestWithParam<On> {
 protected:
  void SetUp() override {
    if (GetParam() == On::kGpu) {
      SKIP_WITHOUT_GPU();
    }
  }
};

#define ON_BOTH_DEVICES(suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(Clusters, suite, testing::Values(On::kCpu, On::kGpu), \
                           [](const auto& on) { return on.param == On::kCpu ? "cpu" : "gpu"; })

}  // namespace pgp::clusters::test
