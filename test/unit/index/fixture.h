// Copies of made-up indexes, and the true distances of their rows.
#pragma once

#include <map>
#include <random>
#include <vector>

#include "core/index/search.h"
#include "support/test_call.h"

namespace pgp::index {

using Numbers = std::vector<double>;

enum class Data {
  kUniform,
  kLargeOffset,
  kOutliers,
  kNearDuplicates,
  kAllEqual,
  kSparse,
  kEveryMagnitude,
};

// Not negative if `shape` is a divergence's, and exact as floats unless it is of doubles.
std::vector<Numbers> make_rows(Data data, const CopyShape& shape, size_t count, unsigned seed);

double true_distance(const CopyShape& shape, const Numbers& pattern, const Numbers& row);

struct TestRow {
  Numbers numbers;  // empty for NULL
  std::vector<Key> keys{};
};

// The pages of an index, and a copy that is told of each change. A row's handle is its position.
class TestIndex {
 public:
  TestIndex(Call& call, const CopyShape& shape, const std::vector<Numbers>& sample);

  void set_pages(Call& call, const std::map<uint32_t, std::vector<TestRow>>& changed);
  // In pages of 50 rows.
  void fill(Call& call, const std::vector<Numbers>& rows);

  const TestRow& row_of(const Candidate& candidate) const {
    return pages.at(candidate.page).at(candidate.handle);
  }
  std::vector<Candidates> search(Call& call, const std::vector<Query>& queries) const;

  CopyShape shape;
  std::map<uint32_t, std::vector<TestRow>> pages;
  IndexCopy copy;
};

// For tests that run on both devices.
class OnDevice : public testing::TestWithParam<test::On> {
 protected:
  void SetUp() override {
    if (GetParam() == test::On::kGpu) {
      SKIP_WITHOUT_GPU();
    }
  }
};

#define ON_BOTH_DEVICES(suite)                                                              \
  INSTANTIATE_TEST_SUITE_P(Devices, suite, testing::Values(test::On::kCpu, test::On::kGpu), \
                           [](const auto& each) { return each.index == 0 ? "Cpu" : "Gpu"; })

}  // namespace pgp::index
