// mine_top_rules: the order of its rules, the best ones so far, and the search.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/exec/call.h"
#include "core/exec/top_k.h"
#include "core/itemsets/itemset_processor.h"
#include "core/memory/buffer.h"
#include "core/mining/thresholds.h"

namespace pgp::itemsets {

// Whether a rule could be due to chance: Fisher's exact test, corrected for the number of rules
// that could have been found, with an equal share of the risk for each size (Webb, 2008).

// The baskets that hold two items, just one of them, or neither.
struct Contingency {
  uint32_t both;
  uint32_t only_first;
  uint32_t only_second;
  uint32_t neither;
};

// The rules that a search could find. A size counts both sides.
struct RuleSpace {
  size_t antecedent_items;
  size_t consequent_items;
  size_t on_both_sides;
  size_t max_size;
  size_t largest;  // the largest size that any basket holds, at most max_size
};

// Tests the rules of one size, from 2 to RuleSpace::largest.
class FisherTest {
 public:
  FisherTest(const RuleSpace& space, size_t size, double max_p);

  // The corrected p-value if that is at most max_p, and else some larger number. The two items must
  // go together more often than by chance.
  double p_value(const Contingency& table) const;

  // The least Contingency::both with which a rule of this size or a larger one can pass, if
  // Contingency::neither is at most `neither`. If that is 0, no rule passes.
  uint64_t least_both(uint32_t neither) const;

 private:
  long double log_correction_;
  long double log_max_p_;
  // For each small number in `both` or `neither`, the least that passes in the other. The test
  // treats the two cells alike.
  Buffer<uint64_t> least_other_;
};

enum class RuleOrder { kLeverage, kLift, kConfidence };

// What decides a rule's rank, apart from its items.
struct RuleCounts {
  uint32_t both;
  uint32_t antecedent;
  uint32_t consequent;
  uint32_t antecedent_size;
};

// The leverage is rounded from the exact difference, so that it falls as the rules' order says.
double leverage_of(const RuleCounts& counts, uint32_t baskets);

struct TopRule {
  RuleCounts counts;
  Code consequent;
  double improvement = 0;
  double p_value = 0;
  size_t start = 0;  // of its antecedent, in TopRules::items
};

struct TopRules {
  // The antecedent is sorted.
  void add(TopRule rule, std::span<const Code> antecedent) {
    rule.start = items.size();
    rules.push_back(rule);
    items.append(antecedent);
  }
  std::span<const Code> antecedent(const TopRule& rule) const {
    return {items.data() + rule.start, rule.counts.antecedent_size};
  }

  Buffer<TopRule> rules;
  Buffer<Code> items;
};

// The best k rules so far. Once there are k, any other rule has to beat the k-th.
class BestRules : Immovable {
 public:
  BestRules(Call& call, RuleOrder order, uint64_t k, uint32_t baskets)
      : call_(call), order_(order), k_(k), baskets_(baskets), best_(k, Precedes{this}) {}

  // False if the counts alone put `a` after `b`.
  bool is_no_worse(const RuleCounts& a, const RuleCounts& b) const { return compare(a, b) >= 0; }
  bool reaches_kth(const RuleCounts& counts) const {
    return best_.kth() == nullptr || is_no_worse(counts, best_.kth()->counts);
  }
  // Like reaches_kth(), but with the items, which settle a tie.
  bool beats_kth(const TopRule& rule, std::span<const Code> antecedent) const {
    return best_.kth() == nullptr || precedes(rule, antecedent, *best_.kth());
  }
  // The least count with which a rule could reach the k-th, even without any exception; more than
  // `consequent` if none could. The result is no less for a larger antecedent.
  uint64_t least_count(uint32_t consequent, uint32_t antecedent_size) const;

  // The rules must be new. Throws 54000 past max_results.
  void add(const TopRules& found);
  // Returns the best k, in the order of the result.
  TopRules take();

 private:
  struct Precedes {
    bool operator()(const TopRule& a, const TopRule& b) const {
      return rules->precedes(a, rules->antecedent_of(a), b);
    }
    const BestRules* rules;
  };

  // Positive if `a` is better.
  int compare(const RuleCounts& a, const RuleCounts& b) const;
  bool precedes(const TopRule& rule, std::span<const Code> antecedent, const TopRule& kept) const;
  std::span<const Code> antecedent_of(const TopRule& kept) const {
    return {items_.data() + kept.start, kept.counts.antecedent_size};
  }
  void drop_unused_items();

  Call& call_;
  RuleOrder order_;
  uint64_t k_;
  uint32_t baskets_;
  TopK<TopRule, Precedes> best_;
  Buffer<Code> items_;     // the antecedents of those rules, and of some that were dropped since
  size_t used_items_ = 0;  // after the last drop_unused_items()
};

struct TopRuleQuery {
  uint64_t top_k = 20;
  RuleOrder order = RuleOrder::kLeverage;
  double max_p = 0.05;
  Thresholds thresholds{};
  double min_confidence = 0;
  uint32_t max_size = 4;
};

// The items that each side may have, where that is not any.
struct RuleSides {
  std::optional<Buffer<Code>> antecedent{};
  std::optional<Buffer<Code>> consequent{};
};

// Throws 54000 past max_results, and if the rules that the search has to extend would fill the
// memory.
TopRules mine_top_rules(const Context& context, const Baskets& baskets, const TopRuleQuery& query,
                        const RuleSides& sides);

}  // namespace pgp::itemsets
