// What can be asked of baskets: mine_itemsets, count_itemsets, mine_rules and recommend. For
// mine_top_rules, see top_rules.h.
#pragma once

#include <optional>
#include <span>

#include "core/itemsets/itemset_processor.h"
#include "core/itemsets/query.h"
#include "core/mining/pattern_list.h"
#include "core/mining/thresholds.h"

namespace pgp::itemsets {

// The sets that the query asks for, in the order of the result. Throws 54000 past max_results.
PatternList mine(const Context& context, const Baskets& baskets, const Query& query);

// The sets of mine(), in no order. With top_k, the best k are among those returned.
PatternList mine_unsorted(const Context& context, const Baskets& baskets, const Query& query);

// The sets of mine_unsorted(), or nothing if there are more than `limits.sets`.
std::optional<PatternList> try_mine(const Context& context, const Baskets& baskets,
                                    const Query& query, const ResultLimits& limits);

// The number of baskets that hold each of `sets`, which are sorted. A value in a set stands for the
// item items[value], which is kNoCode if no basket has it.
Buffer<uint32_t> count_sets(const Context& context, const Baskets& baskets, const Lists& sets,
                            std::span<const Code> items);

struct RuleQuery {
  Thresholds thresholds{};
  double min_confidence = 0.8;
  double min_lift = 0;
  uint32_t max_size = UINT32_MAX;
  uint32_t max_consequent_size = UINT32_MAX;
  std::optional<std::span<const Code>> consequent_in{};
};

struct Rule {
  double confidence;
  uint32_t count;
  uint32_t antecedent;  // positions in Rules::sets
  uint32_t consequent;
};

struct Rules {
  PatternList sets;    // the frequent sets, by size and items
  Buffer<Rule> rules;  // in the order of the result
};

// count * baskets / (antecedent * consequent), rounded once, so that a lift of 3 passes min_lift 3.
double lift_of(uint32_t count, uint32_t antecedent, uint32_t consequent, uint32_t baskets);

// Throws 54000 past max_results.
Rules mine_rules(const Context& context, const Baskets& baskets, const RuleQuery& query);

// Rules have values of their own, numbered in sort order, since they may name items that no basket
// has. Each side is sorted and without repeats.
struct ScoredRules {
  Lists antecedents;
  Lists consequents;
  Buffer<double> scores;  // not NaN
  Buffer<Code> items;     // for each value, its item in the baskets or kNoCode
};

struct Recommendation {
  uint32_t basket;
  Code value;
  uint32_t rule;
};

// Returns at most k recommendations for each basket, by basket and then by rank. Rules number at
// most UINT32_MAX.
Buffer<Recommendation> recommend(const Context& context, const Baskets& baskets,
                                 const ScoredRules& rules, uint64_t k);

}  // namespace pgp::itemsets
