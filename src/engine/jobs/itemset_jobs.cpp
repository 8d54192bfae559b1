#include "engine/jobs/itemset_jobs.h"

#include "core/itemsets/itemsets.h"
#include "engine/jobs/basket_work.h"

namespace pgp::engine {

using itemsets::Baskets;
using itemsets::Context;

PatternList MineItemsets::run(Task& task) const {
  const auto& input = task.input<Baskets>(baskets);
  require(ascends(containing) && are_below(containing, input.item_count()) &&
          is_valid(thresholds) && is_valid(selection));
  const auto mine = sorts ? itemsets::mine : itemsets::mine_unsorted;
  return compute_on_baskets(task, [&](const Context& context) {
    return mine(context, input, {thresholds, kind, selection, containing});
  });
}

itemsets::Rules MineRules::run(Task& task) const {
  const auto& input = task.input<Baskets>(baskets);
  itemsets::RuleQuery query{thresholds, min_confidence, min_lift, max_size, max_consequent_size};
  if (consequent_in) query.consequent_in = *consequent_in;
  require(is_valid(thresholds) && max_size > 0 && max_consequent_size > 0 &&
          (!consequent_in || are_below(*consequent_in, input.item_count())));
  return compute_on_baskets(
      task, [&](const Context& context) { return mine_rules(context, input, query); });
}

Buffer<uint32_t> CountItemsets::run(Task& task) const {
  const auto& input = task.input<Baskets>(baskets);
  require_sets(task.call(), sets, items, input);
  return compute_on_baskets(
      task, [&](const Context& context) { return count_sets(context, input, sets, items); });
}

}  // namespace pgp::engine
