// Choosing rules, and applying them to baskets.
#pragma once

#include "core/itemsets/itemsets.h"
#include "core/itemsets/top_rules.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

struct MineTopRules {
  itemsets::TopRules run(Task& task) const;

  InputId baskets = 0;
  itemsets::TopRuleQuery query;
  itemsets::RuleSides sides{};
};

struct Recommend {
  Buffer<itemsets::Recommendation> run(Task& task) const;

  InputId baskets = 0;
  itemsets::ScoredRules rules;
  uint64_t k = 0;
};

}  // namespace pgp::engine
