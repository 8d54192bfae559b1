#include "core/itemsets/itemsets.h"

#include "itemsets/fixtures.h"
#include "support/errors.h"

namespace pgp::test {
namespace {

using itemsets::Kind;
using itemsets::Query;
using Strategy = itemsets::Overrides::Strategy;

Query at_count(uint64_t count, Kind kind = Kind::kAll) {
  return {.thresholds = {std::nullopt, count}, .kind = kind};
}

Query best(uint64_t k, uint32_t min_size = 1) { return {.selection = {min_size, UINT32_MAX, k}}; }

// Each basket lacks another item, so every subset is closed.
Table all_but_one(size_t items) {
  Table table(items, first_items(items));
  for (size_t i = 0; i < items; ++i) std::erase(table[i], i);
  return table;
}

class EachStrategy : public testing::TestWithParam<Strategy> {
 protected:
  static Way way() { return {.overrides = {.strategy = GetParam()}}; }

  static std::vector<Found> mine(const Table& table, const Query& query,
                                 uint64_t max_results = kTestSettings.max_results) {
    Way limited = way();
    limited.settings.max_results = max_results;
    return Miner(limited).mine(*to_baskets(table), query);
  }
};

INSTANTIATE_TEST_SUITE_P(Itemsets, EachStrategy,
                         testing::Values(Strategy::kAuto, Strategy::kLevelWise,
                                         Strategy::kDepthFirst, Strategy::kProjection));

TEST_P(EachStrategy, AgreesWithBruteForce) { expect_same_as_brute_force(way(), 70); }

TEST_P(EachStrategy, AgreesWithTheOthersOnManyItems) {
  for (const Table& table : {sparse_table(1, 6000, 700, 6), random_table(2, 20000, 60, 0.03)}) {
    for (const Kind kind : {Kind::kAll, Kind::kClosed, Kind::kMaximal}) {
      const Query query = at_count(table.size() / 600, kind);
      const Way other{.overrides = {.strategy = GetParam() == Strategy::kLevelWise
                                                    ? Strategy::kProjection
                                                    : Strategy::kLevelWise}};
      const std::vector<Found> found = mine(table, query);
      ASSERT_GT(found.size(), 500U);
      EXPECT_EQ(found.back().count, count_by_scan(table, found.back().items));
      EXPECT_TRUE(found == Miner(other).mine(*to_baskets(table), query));
    }
  }
}

TEST_P(EachStrategy, FindsNothingInEmptyBaskets) {
  EXPECT_TRUE(mine({}, at_count(1)).empty());
  EXPECT_TRUE(mine({{}, {}}, best(3)).empty());
  EXPECT_TRUE(mine({{0}, {1}}, at_count(2, Kind::kMaximal)).empty());
}

TEST_P(EachStrategy, PrunesWhatCouldNeverBeListed) {
  const Table one{first_items(40)};
  EXPECT_EQ(mine(one, at_count(1, Kind::kMaximal)), (std::vector<Found>{{one[0], 1}}));
  EXPECT_EQ(mine(one, at_count(1, Kind::kClosed)), (std::vector<Found>{{one[0], 1}}));
  EXPECT_EQ(mine(one, best(50)).back(), (Found{{0, 10}, 1}));
  EXPECT_EQ(mine({first_items(5000)}, best(3, 4)).back(), (Found{{0, 1, 2, 5}, 1}));

  Query nearly_all = at_count(1);
  nearly_all.selection.min_size = 39;
  EXPECT_EQ(mine(one, nearly_all).size(), 41U);
  const Items most = first_items(37);
  Query containing = at_count(1);
  containing.containing = most;
  EXPECT_EQ(mine(all_but_one(40), containing).size(), 7U);

  EXPECT_EQ(mine(all_but_one(60), at_count(1, Kind::kMaximal)).size(), 60U);
  EXPECT_EQ(mine(all_but_one(60), best(61)).back(), (Found{{0, 1}, 58}));
}

// Three baskets of 13 items have twins, and so have those made of few patterns without noise.
TEST_P(EachStrategy, AgreesWithBruteForceWithoutSpareTwins) {
  Way sparing = way();
  sparing.overrides.always_spare_twins = true;
  expect_same_as_brute_force(sparing, 70);
}

// Three large baskets, whose items fall into seven classes. Item i is in the baskets that are the
// bits of 1 + i % 7.
TEST_P(EachStrategy, ReadsLargeBasketsOnceForEachClassOfTwins) {
  Table table(3);
  for (const Code item : first_items(70'000)) {
    for (size_t basket = 0; basket < 3; ++basket) {
      if (((1 + item % 7) >> basket & 1) != 0) table[basket].push_back(item);
    }
  }
  const auto mine_briefly = [&](const Table& mined, const Query& query) {
    Way alone = way();
    alone.settings.threads = 1;
    Miner miner(alone);
    miner.call().cancel_after(1000);
    return miner.mine(*to_baskets(mined), query);
  };
  EXPECT_TRUE(mine_briefly(table, at_count(1, Kind::kMaximal)) ==
              (std::vector<Found>{{table[0], 1}, {table[1], 1}, {table[2], 1}}));
  const std::vector<Found> closed = mine_briefly(table, at_count(1, Kind::kClosed));
  ASSERT_EQ(closed.size(), 7U);
  EXPECT_EQ(std::pair(closed[0].items.size(), closed[0].count),
            std::pair(size_t{10'000}, uint64_t{3}));
  EXPECT_EQ(std::pair(closed[3].items.size(), closed[3].count),
            std::pair(size_t{20'000}, uint64_t{2}));

  Table apart(2);
  for (const Code item : first_items(40'000)) apart[item % 2].push_back(item);
  EXPECT_EQ(mine_briefly(apart, best(2, 2)), (std::vector<Found>{{{0, 2}, 1}, {{0, 4}, 1}}));
}

TEST_P(EachStrategy, AllowsExactlyMaxResults) {
  const Table table = random_table(3, 200, 12, 0.3);
  for (const Kind kind : {Kind::kAll, Kind::kClosed, Kind::kMaximal}) {
    Query query = at_count(3, kind);
    const size_t rows = mine_by_brute_force(table, query).size();
    EXPECT_EQ(mine(table, query, rows).size(), rows);
    EXPECT_EQ(error_of([&] { mine(table, query, rows - 1); }), ErrorCode::kLimitExceeded);
    query.selection.top_k = 10;
    EXPECT_EQ(mine(table, query, 10).size(), 10U);
    EXPECT_EQ(error_of([&] { mine(table, query, 9); }), ErrorCode::kLimitExceeded);
  }
}

TEST_P(EachStrategy, StopsAnExplosionBeforeMemoryRunsOut) {
  const ScopedLimit limit(host_memory(), 64 * kMiB);
  EXPECT_EQ(error_of([&] { mine({first_items(400)}, at_count(1)); }), ErrorCode::kLimitExceeded);
  for (const Kind kind : {Kind::kAll, Kind::kClosed}) {
    EXPECT_EQ(error_of([&] { mine(all_but_one(50), at_count(1, kind), 100000); }),
              ErrorCode::kLimitExceeded);
  }
}

TEST_P(EachStrategy, GivesBackItsMemoryWhenItFails) {
  const size_t before = host_memory().used();
  const Table table = all_but_one(18);
  for (uint64_t polls = 1; polls < 3000; polls *= 3) {
    Way alone = way();
    alone.settings.threads = 1;
    Miner miner(alone);
    miner.call().cancel_after(polls);
    EXPECT_THROW(miner.mine(*to_baskets(table), at_count(1)), Cancelled);
  }
  {
    const ScopedLimit limit(host_memory(), kMiB);
    EXPECT_EQ(error_of([&] { mine(table, at_count(1)); }), ErrorCode::kOutOfMemory);
  }
  EXPECT_EQ(host_memory().used(), before);
}

TEST(LevelWise, AgreesWithBruteForceInSmallBatches) {
  expect_same_as_brute_force({.overrides = {Strategy::kLevelWise, 7}}, 35);
}

TEST(LevelWise, AgreesWithBruteForceWhenItDropsBaskets) {
  expect_same_as_brute_force({.overrides = {Strategy::kLevelWise, 60, true}}, 35);
}

TEST(Itemsets, KeptBitmapsServeOtherThresholds) {
  const Table table = random_table(4, 30000, 14, 0.02);
  const auto baskets = to_baskets(table);
  for (const uint64_t count : {6000, 9000, 300, 3000}) {
    EXPECT_EQ(Miner().mine(*baskets, at_count(count)), mine_by_brute_force(table, at_count(count)));
  }
  EXPECT_GT(baskets->derived().bytes(Location::kHost), 14 * table.size() / 8);
}

TEST(Itemsets, MinesMoreItemsThanBitmapsCouldHold) {
  Table table;
  for (Code item = 0; item < 100000; item += 2) table.push_back({item, item + 1});
  const ScopedLimit limit(host_memory(), 64 * kMiB);
  const std::vector<Found> found = Miner().mine(*to_baskets(table), at_count(1, Kind::kClosed));
  ASSERT_EQ(found.size(), table.size());
  EXPECT_EQ(found.back(), (Found{table.back(), 1}));
}

}  // namespace
}  // namespace pgp::test
