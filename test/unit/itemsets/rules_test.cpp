#include "core/itemsets/itemsets.h"

#include <algorithm>
#include <map>
#include <random>
#include <tuple>

#include "itemsets/fixtures.h"
#include "support/errors.h"

namespace pgp::test {
namespace {

using itemsets::RuleQuery;

// Compares in the order of the result.
using PlainRule = std::tuple<double, int64_t, size_t, Items, size_t, Items>;

PlainRule plain_rule(double confidence, uint64_t count, const Items& from, const Items& to) {
  return {-confidence, -static_cast<int64_t>(count), from.size(), from, to.size(), to};
}

std::vector<PlainRule> rules_by_brute_force(const Table& table, const RuleQuery& query) {
  std::map<Items, uint64_t> counts;
  for (const Found& set : mine_by_brute_force(table, {.thresholds = query.thresholds})) {
    if (set.items.size() <= query.max_size) counts[set.items] = set.count;
  }
  std::vector<PlainRule> rules;
  for (const auto& [items, count] : counts) {
    for (uint32_t part = 1; part + 1 < 1U << items.size(); ++part) {
      Items from;
      Items to;
      for (size_t i = 0; i < items.size(); ++i) (part >> i & 1 ? to : from).push_back(items[i]);
      const double confidence = static_cast<double>(count) / counts.at(from);
      const double lift =
          static_cast<double>(count * table.size()) / (counts.at(from) * counts.at(to));
      if (confidence >= query.min_confidence && lift >= query.min_lift &&
          to.size() <= query.max_consequent_size &&
          (!query.consequent_in || std::ranges::includes(*query.consequent_in, to))) {
        rules.push_back(plain_rule(confidence, count, from, to));
      }
    }
  }
  std::ranges::sort(rules);
  return rules;
}

std::vector<PlainRule> mine_rules(const Table& table, const RuleQuery& query,
                                  uint64_t max_results = kTestSettings.max_results) {
  const Miner miner({.settings = {.threads = 3, .max_results = max_results}});
  const itemsets::Rules mined = itemsets::mine_rules(miner.context(), *to_baskets(table), query);
  const std::vector<Found> sets = to_found(mined.sets);
  std::vector<PlainRule> rules;
  for (const itemsets::Rule& rule : mined.rules) {
    rules.push_back(plain_rule(rule.confidence, rule.count, sets[rule.antecedent].items,
                               sets[rule.consequent].items));
  }
  return rules;
}

TEST(Rules, AgreeWithBruteForce) {
  size_t compared = 0;
  const Items some{0, 2, 3};
  for (uint64_t seed = 0; seed < 60; ++seed) {
    std::mt19937_64 random(seed);
    Table table = random_table(seed, 5 + random() % 200, 9, 0.1 * (seed % 4));
    table.push_back(some);
    RuleQuery query{.thresholds = {0.05, std::nullopt}, .min_confidence = 0.25 * (random() % 5)};
    if (random() % 3 == 0) query.min_lift = 1.5;
    if (random() % 3 == 0) query.max_size = 2 + random() % 3;
    if (random() % 3 == 0) query.max_consequent_size = 1 + random() % 2;
    if (random() % 3 == 0) query.consequent_in = some;
    const std::vector<PlainRule> expected = rules_by_brute_force(table, query);
    ASSERT_TRUE(mine_rules(table, query) == expected) << "seed " << seed;
    compared += expected.size();
  }
  EXPECT_GT(compared, 10000U);
}

TEST(Rules, MaxResultsCountsRulesAndNotSets) {
  const Table table{first_items(12), {0}};
  const Items last{11};
  const RuleQuery query{.thresholds = {std::nullopt, 1}, .max_size = 2, .consequent_in = last};
  EXPECT_EQ(mine_rules(table, query, 10).size(), 10U);
  EXPECT_EQ(error_of([&] { mine_rules(table, query, 9); }), ErrorCode::kLimitExceeded);
}

TEST(Rules, ExactRulesReachMaxResultsAndNoMore) {
  const Table table = random_table(5, 12, 14, 0.3);
  const RuleQuery query{
      .thresholds = {std::nullopt, 1}, .min_confidence = 1, .max_consequent_size = 1};
  const size_t rules = rules_by_brute_force(table, query).size();
  ASSERT_GT(rules, 600U);
  EXPECT_EQ(mine_rules(table, query, rules).size(), rules);
  EXPECT_EQ(error_of([&] { mine_rules(table, query, rules - 1); }), ErrorCode::kLimitExceeded);
}

TEST(Rules, AnExplosionEndsWithTheLimitError) {
  const ScopedLimit limit(host_memory(), 32 * kMiB);
  RuleQuery query{.thresholds = {std::nullopt, 1}};
  EXPECT_EQ(error_of([&] { mine_rules({first_items(40)}, query, 100000); }),
            ErrorCode::kLimitExceeded);
  query.min_lift = 2;
  EXPECT_EQ(error_of([&] { mine_rules({first_items(100)}, query); }), ErrorCode::kLimitExceeded);
}

}  // namespace
}  // namespace pgp::test
