#include "core/mining/thresholds.h"

#include <gtest/gtest.h>

namespace pgp::test {
namespace {

TEST(Thresholds, ASupportThatIsMetExactlyPasses) {
  for (uint64_t n = 1; n <= 300; ++n) {
    for (uint64_t count = 1; count <= n; ++count) {
      const Thresholds thresholds{static_cast<double>(count) / static_cast<double>(n), {}};
      ASSERT_EQ(thresholds.least_count(n), count);
    }
  }
}

TEST(Thresholds, TheStricterOneHolds) {
  EXPECT_EQ((Thresholds{0.07, 3}).least_count(100), 7U);
  EXPECT_EQ((Thresholds{0.07, 9}).least_count(100), 9U);
  EXPECT_EQ(Thresholds{}.least_count(100), 1U);
}

}  // namespace
}  // namespace pgp::test
