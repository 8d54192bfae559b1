#include "core/itemsets/top_rules.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "itemsets/fixtures.h"
#include "support/errors.h"

namespace pgp::test {
namespace {

using itemsets::RuleOrder;
using itemsets::TopRuleQuery;
using Strategy = itemsets::Overrides::Strategy;

struct PlainRule {
  Items antecedent;
  Code consequent;
  int64_t count;
  int64_t antecedent_count;
  int64_t consequent_count;
  double improvement;
  double p_value;

  auto exact() const {
    return std::tie(antecedent, consequent, count, antecedent_count, consequent_count);
  }
};

// Of the items allowed on each side.
struct Masks {
  uint32_t antecedent = UINT32_MAX;
  uint32_t consequent = UINT32_MAX;
};

Items items_in(uint32_t mask) {
  Items items;
  for (; mask != 0; mask &= mask - 1) items.push_back(std::countr_zero(mask));
  return items;
}

double log_choose(double n, double k) {
  return std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1);
}

double fisher(int64_t both, int64_t first, int64_t second, int64_t total) {
  double sum = 0;
  for (int64_t i = both; i <= std::min(first, second); ++i) {
    const double term = std::exp(log_choose(first, i) + log_choose(total - first, second - i) -
                                 log_choose(total, second));
    sum += term;
    if (term <= 1e-15 * sum) break;
  }
  return sum;
}

void sort_and_cut(std::vector<PlainRule>& rules, const TopRuleQuery& query, int64_t total) {
  const auto score = [&](const PlainRule& rule) -> std::pair<int64_t, int64_t> {
    const int64_t product = rule.antecedent_count * rule.consequent_count;
    if (query.order == RuleOrder::kLeverage) return {rule.count * total - product, 1};
    return {rule.count, query.order == RuleOrder::kLift ? product : rule.antecedent_count};
  };
  const auto key = [&](const PlainRule& own, const PlainRule& other) {
    return std::tuple(-score(own).first * score(other).second, -own.count, own.antecedent.size(),
                      own.antecedent, own.consequent);
  };
  std::ranges::sort(rules, [&](const auto& a, const auto& b) { return key(a, b) < key(b, a); });
  rules.resize(std::min<size_t>(rules.size(), query.top_k));
}

// Tries every rule, by the definitions.
std::vector<PlainRule> by_brute_force(const Table& table, size_t items, const TopRuleQuery& query,
                                      Masks masks) {
  std::vector<int64_t> counts(size_t{1} << items);
  counts[0] = static_cast<int64_t>(table.size());
  uint32_t present = 0;
  for (const Found& set : mine_by_brute_force(table, {})) {
    uint32_t mask = 0;
    for (const Code item : set.items) mask |= 1U << item;
    counts[mask] = static_cast<int64_t>(set.count);
    present |= mask;
  }
  const auto for_each_rule = [&](const auto& action) {
    const uint32_t allowed = masks.antecedent & present;
    for (uint32_t from = allowed; from != 0; from = (from - 1) & allowed) {
      for (const Code to : items_in(masks.consequent & present & ~from)) action(from, to);
    }
  };
  std::vector<double> possible(items + 1);
  for_each_rule([&](uint32_t from, Code) { ++possible[std::popcount(from)]; });

  std::vector<PlainRule> rules;
  const auto least = static_cast<int64_t>(query.thresholds.least_count(table.size()));
  for_each_rule([&](uint32_t from, Code item) {
    const uint32_t to = 1U << item;
    const uint32_t size = std::popcount(from);
    PlainRule rule{items_in(from), item, counts[from | to], counts[from], counts[to], 1, 0};
    const auto confidence = [&](uint32_t set) { return 1.0 * counts[set | to] / counts[set]; };
    if (size >= query.max_size || rule.count < least || confidence(from) < query.min_confidence) {
      return;
    }
    for (uint32_t part = from; part != 0;) {
      part = (part - 1) & from;
      if (rule.count * counts[part] <= counts[part | to] * counts[from]) return;
      rule.improvement = std::min(rule.improvement, confidence(from) - confidence(part));
    }
    for (const Code left_out : rule.antecedent) {
      const uint32_t rest = from ^ 1U << left_out;
      rule.p_value =
          std::max(rule.p_value, fisher(rule.count, counts[from], counts[rest | to], counts[rest]));
    }
    rule.p_value = std::min(rule.p_value * (query.max_size - 1) * possible[size], 1.0);
    if (rule.p_value <= query.max_p) rules.push_back(rule);
  });
  sort_and_cut(rules, query, counts[0]);
  return rules;
}

std::vector<PlainRule> mine(const Way& way, const itemsets::Baskets& baskets,
                            const TopRuleQuery& query, const itemsets::RuleSides& sides = {}) {
  const itemsets::TopRules found = mine_top_rules(Miner(way).context(), baskets, query, sides);
  std::vector<PlainRule> rules;
  for (const itemsets::TopRule& rule : found.rules) {
    const std::span<const Code> from = found.antecedent(rule);
    rules.push_back({Items(from.begin(), from.end()), rule.consequent, rule.counts.both,
                     rule.counts.antecedent, rule.counts.consequent, rule.improvement,
                     rule.p_value});
  }
  return rules;
}

void expect_same(const std::vector<PlainRule>& found, const std::vector<PlainRule>& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    ASSERT_EQ(found[i].exact(), expected[i].exact()) << "rule " << i;
    ASSERT_NEAR(found[i].improvement, expected[i].improvement, 1e-12);
    ASSERT_NEAR(found[i].p_value, expected[i].p_value, 1e-8 * expected[i].p_value + 1e-290);
  }
}

TopRuleQuery random_query(std::mt19937_64& random, size_t baskets) {
  const double risks[] = {1, 1, 0.93, 0.0501, 1e-9};
  TopRuleQuery query{1 + random() % (1 << random() % 13), static_cast<RuleOrder>(random() % 3),
                     risks[random() % 5]};
  query.max_size = random() % 8 == 0 ? 1000 : 2 + random() % 5;
  if (random() % 2 == 0) query.thresholds.min_count = 1 + random() % (1 + baskets / 20);
  if (random() % 4 == 0) query.min_confidence = 0.25 * (1 + random() % 4);
  return query;
}

void expect_same_as_brute_force(const Way& way) {
  size_t compared = 0;
  size_t long_ones = 0;
  for (uint64_t seed = 0; seed < 35; ++seed) {
    std::mt19937_64 random(seed);
    const size_t sizes[] = {5000, 4, 30, 64, 200, 513, 1500};
    const double noises[] = {0.1, 0, 0.02, 0.3, 0.7};
    const Table table = random_table(seed, sizes[seed % 7], 11 - seed % 8, noises[seed % 5]);
    const auto baskets = to_baskets(table);
    const uint32_t all = (1U << baskets->item_count()) - 1;
    for (size_t round = 0; round < 8; ++round) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << " round " << round);
      const TopRuleQuery query = random_query(random, table.size());
      Masks masks;
      itemsets::RuleSides sides;
      if (random() % 4 == 0) sides.antecedent.emplace(items_in(masks.antecedent = random() & all));
      if (random() % 4 == 0) sides.consequent.emplace(items_in(masks.consequent = random() & all));
      const auto expected = by_brute_force(table, baskets->item_count(), query, masks);
      ASSERT_NO_FATAL_FAILURE(expect_same(mine(way, *baskets, query, sides), expected));
      compared += expected.size();
      for (const PlainRule& rule : expected) long_ones += rule.antecedent.size() > 2 ? 1 : 0;
    }
  }
  EXPECT_GT(compared, 3000U);
  EXPECT_GT(long_ones, 300U);
}

TEST(TopRules, AgreeWithBruteForce) { expect_same_as_brute_force(Way{}); }

TEST(TopRules, AgreeWithBruteForceOverListsAndInSmallBatches) {
  expect_same_as_brute_force({.overrides = {.strategy = Strategy::kProjection, .batch_limit = 20}});
}

TEST(TopRules, AgreeWithBruteForceOverNarrowedBitmaps) {
  expect_same_as_brute_force(
      {.overrides = {.strategy = Strategy::kLevelWise, .always_narrow = true}});
}

TEST(TopRules, AgreeWithBruteForceOnTheGpu) {
  SKIP_WITHOUT_GPU();
  expect_same_as_brute_force({.device = On::kGpu});
  expect_same_as_brute_force({.device = On::kGpu, .kernel = gpu::ItemsetKernel::kTensor});
}

TEST(TopRules, TheBarLosesNoRuleAmongManyItems) {
  const auto baskets = to_baskets(sparse_table(3, 20000, 1500, 4));
  for (const RuleOrder order : {RuleOrder::kLeverage, RuleOrder::kLift, RuleOrder::kConfidence}) {
    std::vector<PlainRule> all =
        mine({.overrides = {.strategy = Strategy::kProjection}}, *baskets, {1 << 20, order});
    ASSERT_GT(all.size(), 2000U);
    all.resize(300);
    expect_same(mine({}, *baskets, {300, order}), all);
  }
}

// Each item keeps its count, and goes to baskets at random.
Table shuffled(const Table& table, uint64_t seed) {
  std::vector<size_t> counts;
  for (const Found& set : Miner().mine(*to_baskets(table), {.selection = {1, 1, std::nullopt}})) {
    counts.push_back(set.count);
  }
  std::mt19937_64 random(seed);
  Table mixed(table.size());
  Items order = first_items(table.size());
  for (Code item = 0; item < counts.size(); ++item) {
    std::ranges::shuffle(order, random);
    for (size_t i = 0; i < counts[item]; ++i) mixed[order[i]].push_back(item);
  }
  return mixed;
}

TEST(TopRules, ShuffledBasketsGiveAlmostNone) {
  const Table table = random_table(8, 2000, 40, 0.02);
  const TopRuleQuery query{.top_k = 100000};
  EXPECT_GT(mine({}, *to_baskets(table), query).size(), 200U);
  EXPECT_GT(mine({}, *to_baskets(shuffled(table, 0)), {.top_k = 100000, .max_p = 1}).size(),
            10000U);
  size_t with_rules = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    with_rules += mine({}, *to_baskets(shuffled(table, seed)), query).empty() ? 0 : 1;
  }
  EXPECT_LE(with_rules, 1U);
}

TEST(TopRules, FindsARuleWhosePartsSayNothing) {
  // Any two of the items are independent.
  Table table;
  for (int i = 0; i < 100; ++i) table.insert(table.end(), {{0}, {1}, {2}, {0, 1, 2}});
  const std::vector<PlainRule> found = mine({}, *to_baskets(table), {});
  ASSERT_EQ(found.size(), 3U);
  EXPECT_EQ(found[0].antecedent, (Items{0, 1}));
  EXPECT_EQ(found[0].improvement, 0.5);
}

TEST(TopRules, MaxResultsCountsTheRowsAfterTopK) {
  const auto baskets = to_baskets(random_table(2, 3000, 10, 0.1));
  const size_t rules = mine({}, *baskets, {1000}).size();
  ASSERT_GT(rules, 20U);
  const auto limited = [&](uint64_t max_results, uint64_t k) {
    return mine({.settings = {.threads = 3, .max_results = max_results}}, *baskets, {k}).size();
  };
  EXPECT_EQ(limited(rules, 1000), rules);
  EXPECT_EQ(limited(5, 5), 5U);
  EXPECT_EQ(error_of([&] { limited(rules - 1, 1000); }), ErrorCode::kLimitExceeded);
}

TEST(TopRules, AnExplosionEndsWithTheLimitError) {
  const auto baskets = to_baskets(random_table(1, 512, 70, 0.6));
  const ScopedLimit limit(host_memory(), 200 * kMiB);
  const TopRuleQuery query{.max_p = 1, .min_confidence = 1, .max_size = 30};
  EXPECT_EQ(error_of([&] { mine({}, *baskets, query); }), ErrorCode::kLimitExceeded);
}

// The expected values were summed with 50 digits.
TEST(FisherTest, IsPreciseForTheLargestCounts) {
  const itemsets::FisherTest test({1, 1, 0, 2, 2}, 2, 1);
  EXPECT_EQ(test.p_value({3, 0, 0, 3}), 0.05);
  EXPECT_NEAR(test.p_value({1000100000, 1000000000, 1000000000, 1000100000}) / 7.829986822112e-04,
              1, 1e-7);
  EXPECT_NEAR(test.p_value({40, 4000000000, 3, 290000000}) / 6.689486939025e-01, 1, 1e-7);
  EXPECT_NEAR(test.p_value({1500, 1100, 1024, 1023}) / 1.111103017498e-07, 1, 1e-7);
  EXPECT_NEAR(test.p_value({12, 5000, 100000, 4000000000}) / 2.750816152147e-20, 1, 1e-7);
}

}  // namespace
}  // namespace pgp::test
