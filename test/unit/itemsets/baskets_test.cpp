#include <algorithm>
#include <random>
#include <set>

#include "core/itemsets/baskets.h"
#include "itemsets/fixtures.h"

namespace pgp::test {
namespace {

TEST(Baskets, GroupsShuffledRowsAndDropsRepeats) {
  constexpr uint32_t kBaskets = 30000;
  constexpr uint32_t kItems = 50;
  std::mt19937_64 random(1);
  Items codes = first_items(kItems);
  std::ranges::shuffle(codes, random);
  std::vector<std::set<Code>> expected(kBaskets);
  std::vector<itemsets::Run> runs;
  Buffer<Code> items;
  for (uint32_t row = 0; row < 8 * kBaskets; ++row) {
    const uint32_t basket = row < kBaskets ? row : random() % kBaskets;
    runs.push_back({basket, static_cast<uint32_t>(random() % 4)});
    for (uint32_t i = 0; i < runs.back().items; ++i) {
      items.push_back(random() % kItems);
      expected[basket].insert(codes[items.back()]);
    }
  }

  TestCall call;
  const itemsets::Baskets baskets(call, group_runs(call, runs, std::move(items), kBaskets), kItems,
                                  codes);
  ASSERT_EQ(baskets.size(), kBaskets);
  size_t longest = 0;
  for (size_t basket = 0; basket < kBaskets; ++basket) {
    ASSERT_TRUE(std::ranges::is_permutation(baskets.lists()[basket], expected[basket])) << basket;
    longest = std::max(longest, expected[basket].size());
  }
  EXPECT_EQ(baskets.longest(), longest);
}

}  // namespace
}  // namespace pgp::test
