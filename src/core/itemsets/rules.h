// mine_rules.
#pragma once

#include <optional>
#include <span>

#include "core/itemsets/processor.h"
#include "core/mining/pattern_list.h"
#include "core/mining/thresholds.h"

namespace pgp::itemsets {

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

}  // namespace pgp::itemsets
