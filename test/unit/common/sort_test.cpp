#include "core/exec/sort.h"

#include <random>

#include "support/test_call.h"

namespace pgp::test {
namespace {

Buffer<uint64_t> random_values(size_t count) {
  std::mt19937_64 random(count);
  Buffer<uint64_t> values(count);
  for (uint64_t& value : values) value = random() % (count * 4);
  return values;
}

class Sort : public testing::TestWithParam<size_t> {};

TEST_P(Sort, ByComparisonAgreesWithTheStandardSort) {
  TestCall call;
  Buffer<uint64_t> values = random_values(GetParam());
  std::vector<uint64_t> expected(values.begin(), values.end());
  std::sort(expected.begin(), expected.end());
  parallel_sort(call, std::span(values));
  EXPECT_TRUE(std::equal(values.begin(), values.end(), expected.begin(), expected.end()));
}

TEST_P(Sort, ByRadixAgreesWithTheStableSort) {
  TestCall call;
  const auto key = [](uint64_t value) { return value % 8192; };
  Buffer<uint64_t> values = random_values(GetParam());
  std::vector<uint64_t> expected(values.begin(), values.end());
  std::stable_sort(expected.begin(), expected.end(),
                   [&](uint64_t a, uint64_t b) { return key(a) < key(b); });
  radix_sort(call, values, 13, key);
  EXPECT_TRUE(std::equal(values.begin(), values.end(), expected.begin(), expected.end()));
}

INSTANTIATE_TEST_SUITE_P(Sizes, Sort, testing::Values(0, 1, 4096, 4097, 13000, 330000));

}  // namespace
}  // namespace pgp::test
