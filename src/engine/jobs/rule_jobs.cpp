#include "engine/jobs/rule_jobs.h"

#include <cmath>

#include "engine/jobs/basket_work.h"

namespace pgp::engine {

using itemsets::Baskets;
using itemsets::Context;

itemsets::TopRules MineTopRules::run(Task& task) const {
  const auto& input = task.input<Baskets>(baskets);
  require(query.top_k > 0 && query.max_p > 0 && query.max_p <= 1 && is_valid(query.thresholds) &&
          (!sides.antecedent || are_below(*sides.antecedent, input.item_count())) &&
          (!sides.consequent || are_below(*sides.consequent, input.item_count())));
  return compute_on_baskets(
      task, [&](const Context& context) { return mine_top_rules(context, input, query, sides); });
}

Buffer<itemsets::Recommendation> Recommend::run(Task& task) const {
  const auto& input = task.input<Baskets>(baskets);
  for (const itemsets::Lists* side : {&rules.antecedents, &rules.consequents}) {
    require_sets(task.call(), *side, rules.items, input);
    require(side->size() == rules.scores.size());
  }
  require(k > 0 && rules.scores.size() <= UINT32_MAX &&
          std::ranges::none_of(rules.scores, [](double score) { return std::isnan(score); }));
  return compute_on_baskets(
      task, [&](const Context& context) { return recommend(context, input, rules, k); });
}

}  // namespace pgp::engine
