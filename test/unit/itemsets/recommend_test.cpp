#include "core/itemsets/itemsets.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "itemsets/fixtures.h"

namespace pgp::test {
namespace {

// Basket, score negated, value, antecedent: it compares in the order of the result.
using Row = std::tuple<size_t, double, Code, Items>;

// Every third value is no item of the baskets.
Code item_of(Code value, size_t items) {
  const Code item = value - value / 3;
  return value % 3 != 2 && item < items ? item : kNoCode;
}

itemsets::ScoredRules random_rules(std::mt19937_64& random, size_t count, size_t items) {
  itemsets::ScoredRules rules;
  const size_t values = items * 3 / 2 + 1;
  for (Code value = 0; value < values; ++value) rules.items.push_back(item_of(value, items));
  for (size_t i = 0; i < count; ++i) {
    for (itemsets::Lists* side : {&rules.antecedents, &rules.consequents}) {
      std::set<Code> set;
      for (size_t left = random() % 16 == 0 ? 0 : 1 + random() % 3; left > 0; --left) {
        set.insert(random() % (1 + random() % values));
      }
      side->values.append(Items(set.begin(), set.end()));
      side->end_list();
    }
    rules.scores.push_back(static_cast<double>(random() % 6) - 2);
  }
  return rules;
}

Items antecedent_of(const itemsets::ScoredRules& rules, size_t rule) {
  return {rules.antecedents[rule].begin(), rules.antecedents[rule].end()};
}

std::vector<Row> by_brute_force(const Table& table, const itemsets::ScoredRules& rules, size_t k) {
  std::vector<Row> rows;
  for (size_t basket = 0; basket < table.size(); ++basket) {
    const auto holds = [&](Code value) {
      return std::ranges::count(table[basket], rules.items[value]) > 0;
    };
    std::map<Code, std::set<std::tuple<double, size_t, Items>>> offers;
    for (size_t rule = 0; rule < rules.scores.size(); ++rule) {
      if (!std::ranges::all_of(rules.antecedents[rule], holds)) continue;
      const Items from = antecedent_of(rules, rule);
      for (const Code value : rules.consequents[rule]) {
        if (!holds(value)) offers[value].emplace(-rules.scores[rule], from.size(), from);
      }
    }
    std::vector<Row> own;
    own.reserve(offers.size());
    for (const auto& [value, all] : offers) {
      own.emplace_back(basket, std::get<0>(*all.begin()), value, std::get<2>(*all.begin()));
    }
    std::ranges::sort(own);
    own.resize(std::min(own.size(), k));
    rows.insert(rows.end(), own.begin(), own.end());
  }
  return rows;
}

TEST(Recommend, AgreesWithBruteForce) {
  size_t compared = 0;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    std::mt19937_64 random(seed);
    const size_t sizes[] = {1100, 0, 1, 64, 512, 513};
    const Table table = seed % 4 < 2 ? sparse_table(seed, sizes[seed % 6], 200, 5)
                                     : random_table(seed, sizes[seed % 6], 12, 0.3);
    const auto baskets = to_baskets(table);
    const auto rules = random_rules(random, seed == 6 ? 0 : random() % 300, baskets->item_count());
    const size_t k = seed % 5 == 0 ? SIZE_MAX : 1 + random() % 6;
    std::vector<Row> found;
    for (const auto [basket, value, rule] : recommend(Miner().context(), *baskets, rules, k)) {
      found.emplace_back(basket, -rules.scores[rule], value, antecedent_of(rules, rule));
    }
    ASSERT_TRUE(found == by_brute_force(table, rules, k)) << "seed " << seed;
    compared += found.size();
  }
  EXPECT_GT(compared, 20000U);
}

}  // namespace
}  // namespace pgp::test
