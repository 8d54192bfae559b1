#include "engine/jobs/itemset_jobs.h"

#include "engine/jobs/basket_draft.h"

#include "core/exec/loops.h"
#include "core/itemsets/itemsets.h"
#include "engine/jobs/basket_work.h"

namespace pgp::engine {

using itemsets::Baskets;
using itemsets::Context;

void AppendBaskets::run(Task& task) {
  Call& call = task.call();
  const auto draft = task.draft<BasketDraft>();
  size_t held = 0;
  for_each_chunk(call, std::span(runs), [&](std::span<itemsets::Run> piece) {
    for (const itemsets::Run& each : piece) {
      held += each.items;
      draft->basket_numbers = std::max(draft->basket_numbers, size_t{each.basket} + 1);
    }
  });
  require(held == items.size());
  for_each_chunk(call, std::span(items), [&](std::span<Code> piece) {
    Code largest = 0;
    for (const Code item : piece) largest = std::max(largest, item);
    if (!piece.empty()) draft->item_numbers = std::max(draft->item_numbers, size_t{largest} + 1);
  });
  move_or_append(call, draft->runs, runs);
  move_or_append(call, draft->items, items);
}

Built BuildBaskets::run(Task& task) {
  Call& call = task.call();
  last.run(task);
  const auto draft = task.take_draft<BasketDraft>();
  Buffer<itemsets::Run>& runs = draft->runs;
  require(draft->item_numbers <= item_codes.size() && item_count <= item_codes.size() &&
          are_below(item_codes, item_count) && baskets <= runs.size() &&
          are_below(basket_groups, baskets) &&
          draft->basket_numbers <= (basket_groups.empty() ? baskets : basket_groups.size()));
  if (!basket_groups.empty()) {
    call.parallel_ranges(runs.size(), 1 << 17, [&](size_t begin, size_t end, unsigned) {
      for (size_t i = begin; i < end; ++i) runs[i].basket = basket_groups[runs[i].basket];
    });
  }
  itemsets::Lists lists = basket_groups.empty() && runs.size() == baskets
                              ? list_runs(call, runs, std::move(draft->items))
                              : group_runs(call, runs, std::move(draft->items), baskets);
  runs = {};
  const auto built = std::make_shared<Baskets>(call, std::move(lists), item_count, item_codes);
  return {task.hold(built), built->bytes(), built->size()};
}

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
