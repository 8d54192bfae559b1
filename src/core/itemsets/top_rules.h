// mine_top_rules.
#pragma once

#include <optional>
#include <span>

#include "core/itemsets/best_rules.h"
#include "core/itemsets/processor.h"
#include "core/mining/thresholds.h"

namespace pgp::itemsets {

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
