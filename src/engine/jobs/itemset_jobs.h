// The functions on baskets: itemsets, rules and recommendations.
#pragma once

#include "core/itemsets/baskets.h"
#include "core/itemsets/itemsets.h"
#include "core/itemsets/top_rules.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

struct MineItemsets {
  PatternList run(Task& task) const;

  InputId baskets = 0;
  Thresholds thresholds;
  itemsets::Kind kind = itemsets::Kind::kAll;
  Selection selection;
  Buffer<Code> containing{};  // ascending
  bool sorts = true;
};

struct MineRules {
  itemsets::Rules run(Task& task) const;

  InputId baskets = 0;
  Thresholds thresholds;
  double min_confidence = 0;
  double min_lift = 0;
  uint32_t max_size = UINT32_MAX;
  uint32_t max_consequent_size = UINT32_MAX;
  std::optional<Buffer<Code>> consequent_in{};
};

// See itemsets::count_sets().
struct CountItemsets {
  Buffer<uint32_t> run(Task& task) const;

  InputId baskets = 0;
  itemsets::Lists sets;
  Buffer<Code> items;
};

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
