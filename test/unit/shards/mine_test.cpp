#include <numeric>
#include <random>

#include "support/errors.h"
#include "support/test_call.h"
#include "toy_shards.h"

namespace pgp::shards {
namespace {

class Example {
 public:
  explicit Example(uint64_t seed) : generator_(seed) {
    shape.ordered = below(3) > 0;
    shape.repeats = below(2) == 0;
    shape.parts_bound_the_count = !shape.ordered || below(2) == 0;
    shards.resize(1 + below(5));
    for (Words& words : shards) fill(words);
    choose_query();
  }

  Shape shape;
  std::vector<Words> shards;
  Words all;
  Query query;

 private:
  uint32_t below(uint32_t limit) { return generator_() % limit; }
  std::string letter() { return {static_cast<char>('a' + below(1 + below(6)))}; }

  // A shard is empty, tiny, skewed to one word, or ordinary.
  void fill(Words& words) {
    const bool is_skewed = below(4) == 0;
    words.resize(below(4) == 0 ? below(3) : below(50));
    for (std::string& word : words) {
      for (uint32_t length = below(7); length > 0; --length) word += letter();
      if (is_skewed) word = words[0];
      all.push_back(word);
    }
  }

  void choose_query() {
    if (below(3) == 0) query.selection.top_k = 1 + below(30);
    if (!query.selection.top_k || below(2) == 0) query.thresholds.min_count = 1 + below(12);
    if (below(4) == 0) query.thresholds.min_support = (1 + below(20)) / 100.0;
    if (below(3) == 0) query.selection.min_size = 1 + below(3);
    if (below(3) == 0) query.selection.max_size = query.selection.min_size + below(3);
    if (shape.ordered && below(3) == 0) query.starts_with = letter();
    if (shape.ordered && below(3) == 0) query.ends_with = letter();
    while (!shape.ordered && !shape.repeats && below(2) == 0) query.containing.push_back(letter());
  }

  std::mt19937_64 generator_;
};

TEST(ShardedMining, FindsWhatTheUnionHas) {
  size_t found = 0;
  for (uint64_t seed = 0; seed < 600; ++seed) {
    Example example(seed);
    const Counted expected = mine_by_brute_force(example.all, example.shape, example.query);
    found += expected.size();
    for (const uint64_t max_candidates : {0, 1}) {
      test::TestCall call;
      example.query.max_candidates = max_candidates;
      ASSERT_EQ(ToyShards(example.shards, example.shape, example.query).mine(call), expected)
          << "seed " << seed << ", max_candidates " << max_candidates;
    }
  }
  EXPECT_GT(found, 5000);
}

TEST(ShardedMining, MaxResultsAppliesToTheUnion) {
  for (const uint64_t max_candidates : {0, 1}) {
    const Query query{.thresholds = {{}, 1}, .max_candidates = max_candidates};
    ToyShards shards({{"ab"}, {"cd"}, {"ef"}}, {}, query);
    test::TestCall enough(test::On::kCpu, {.max_results = 9});
    test::TestCall too_few(test::On::kCpu, {.max_results = 8});
    EXPECT_EQ(shards.mine(enough).size(), 9);
    EXPECT_EQ(test::error_of([&] { shards.mine(too_few); }), ErrorCode::kLimitExceeded);
  }
}

TEST(ShardedMining, SlacksFollowTheSizesAndSpareTinyShards) {
  test::TestCall call;
  ToyShards toys({Words(300), Words(2), Words(), Words(100)}, {}, {});
  const Shards shards(call, toys);
  EXPECT_EQ(shards.slacks(43), (std::vector<uint64_t>{30, 2, 0, 10}));
  for (uint64_t least_count = 1; least_count <= 402; ++least_count) {
    const std::vector<uint64_t> slacks = shards.slacks(least_count);
    EXPECT_LT(std::reduce(slacks.begin(), slacks.end()), least_count);
  }
}

}  // namespace
}  // namespace pgp::shards
