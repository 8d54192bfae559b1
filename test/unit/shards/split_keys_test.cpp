#include "core/shards/split_keys.h"

#include <algorithm>
#include <random>
#include <set>

#include "support/test_call.h"
#include "toy_shards.h"

namespace pgp::shards {
namespace {

// Up to `most` keys of any size for each shard, no two of them equal.
ToyShards with_distinct_keys(std::mt19937_64& random, size_t count, size_t most) {
  ToyShards toys(std::vector<Words>(count), {}, {});
  toys.keys.resize(count);
  toys.hash_ranges.assign(count, UINT64_MAX);
  std::set<uint64_t> used;
  for (std::vector<uint64_t>& keys : toys.keys) {
    for (size_t left = random() % 5 == 0 ? 0 : random() % most; left > 0; --left) {
      const uint64_t key = random() >> random() % 64;
      if (used.insert(key).second) keys.push_back(key);
    }
  }
  return toys;
}

TEST(SplitKeys, AreFoundExactlyHoweverTheHashesCollide) {
  size_t split_cases = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    const size_t count = 2 + random() % 4;
    ToyShards toys = with_distinct_keys(random, count, 600);
    if (seed % 4 > 0) toys.hash_ranges.assign(count, seed % 4 == 1 ? 1 : 700);
    if (seed % 4 == 3) toys.hash_ranges[random() % count] = 11;
    const size_t from = random() % count;
    const size_t to = random() % count;
    if (toys.keys[from].empty()) continue;
    // A key that one shard has twice, as 1.0 and 1.00, is not split.
    const uint64_t copied = toys.keys[from][random() % toys.keys[from].size()];
    toys.keys[to].push_back(copied);

    test::TestCall call;
    Shards shards(call, toys);
    const std::optional<SplitKey> split = find_split_key(shards);
    ASSERT_EQ(split.has_value(), from != to) << "seed " << seed;
    if (!split) continue;
    ++split_cases;
    EXPECT_EQ(split->key, concat(copied));
    EXPECT_EQ(split->shard, std::min(from, to));
    EXPECT_EQ(split->other_shard, std::max(from, to));
  }
  EXPECT_GT(split_cases, 50);
  EXPECT_LT(split_cases, 150);
}

TEST(SplitKeys, NeedNoRequestBesidesTheSurvey) {
  std::mt19937_64 random(1);
  ToyShards toys = with_distinct_keys(random, 5, 5000);
  test::TestCall call;
  Shards shards(call, toys);
  EXPECT_FALSE(find_split_key(shards));
  EXPECT_EQ(toys.requests, 1);
}

}  // namespace
}  // namespace pgp::shards
