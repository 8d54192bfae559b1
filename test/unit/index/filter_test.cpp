#include "core/index/panels.h"

#include <gtest/gtest.h>

#include <random>
#include <stdexcept>
#include <vector>

namespace pgp::index {
namespace {

std::vector<KeyRange> random_keys(size_t count) {
  std::mt19937 random(3);
  std::vector<KeyRange> ranges(count);
  for (KeyRange& range : ranges) range.low = range.high = static_cast<Key>(random() % 100000);
  return ranges;
}

TEST(IndexFilter, StopsInTheMiddleOfItsSort) {
  std::vector<KeyRange> ranges = random_keys(20000);
  size_t checks = 0;
  const auto cancel = [&] {
    if (++checks == ranges.size()) throw std::runtime_error("cancelled");
  };
  EXPECT_THROW(Filter().add(0, ranges, cancel), std::runtime_error);
  EXPECT_FALSE(std::ranges::is_sorted(ranges, {}, &KeyRange::low));
}

TEST(IndexFilter, ACoarseOneIsShortAndLosesNoRow) {
  std::vector<KeyRange> many = random_keys(20000);
  std::vector<KeyRange> few{{1, 1}, {3, 3}};
  Filter exact;
  exact.add(0, many);
  exact.add(1, few);
  const Filter coarse = exact.coarsened(1000);
  const Filter same = exact.coarsened(exact.ranges.size());
  EXPECT_LE(coarse.ranges.size(), 1000 + few.size());
  for (Key key = -1; key <= 100000; ++key) {
    const std::array<Key, 2> row{key, key % 4};
    ASSERT_EQ(same.passes(row.data()), exact.passes(row.data()));
    ASSERT_GE(coarse.passes(row.data()), exact.passes(row.data()));
    ASSERT_FALSE(row[1] == 2 && coarse.passes(row.data()));
  }
}

}  // namespace
}  // namespace pgp::index
