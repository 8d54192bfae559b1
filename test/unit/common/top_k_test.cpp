#include "core/exec/top_k.h"

#include <gtest/gtest.h>

#include <random>

#include "support/test_call.h"

namespace pgp::test {
namespace {

std::vector<int> random_values(size_t count, int distinct) {
  std::mt19937 random(count);
  std::vector<int> values(count);
  for (int& value : values) value = static_cast<int>(random() % distinct);
  return values;
}

std::vector<int> lowest(std::vector<int> values, size_t k) {
  std::ranges::sort(values);
  values.resize(std::min(k, values.size()));
  return values;
}

std::vector<int> as_vector(const Buffer<int>& values) { return {values.begin(), values.end()}; }

TEST(TopK, KeepsTheBestAndNeverRulesOneOfThemOut) {
  TestCall call;
  for (const int distinct : {3, 1'000'000}) {
    const std::vector<int> values = random_values(400'000, distinct);
    for (const size_t k : {size_t{1}, size_t{7}, size_t{150'000}, values.size(), SIZE_MAX}) {
      const std::vector<int> expected = lowest(values, k);
      TopK<int> eager(k);
      auto lazy = TopK<int>::lazy(call, k);
      for (const int value : values) {
        eager.offer(value);
        lazy.offer(value);
        ASSERT_TRUE(lazy.kth() == nullptr || *lazy.kth() >= *eager.kth());
      }
      ASSERT_EQ(eager.kth() != nullptr, k <= values.size());
      EXPECT_TRUE(eager.kth() == nullptr || *eager.kth() == expected.back());
      EXPECT_EQ(as_vector(eager.take_sorted(call)), expected);
      EXPECT_EQ(as_vector(lazy.take_sorted(call)), expected);
    }
  }
}

TEST(TopK, MergesSortedPartsAndKnowsItsKthAsSoonAsItCan) {
  TestCall call;
  const std::vector<int> values = random_values(1000, 300);
  for (const size_t k : {1, 100, 101, 450, 2000}) {
    auto best = TopK<int>::lazy(call, k);
    for (size_t end = 100; end <= values.size(); end += 100) {
      Buffer<int> part{std::span(values).subspan(end - 100, 100)};
      std::ranges::sort(part);
      best.offer_sorted(std::move(part));
      EXPECT_EQ(best.kth() != nullptr, end >= k);
    }
    EXPECT_EQ(as_vector(best.take_sorted(call)), lowest(values, k));
  }
}

}  // namespace
}  // namespace pgp::test
