#include "engine/jobs/itemset_jobs.h"

#include <cmath>

#include "core/itemsets/itemset_processor.h"
#include "cpu/families.h"

namespace pgp::engine {
namespace {

// Returns work(context), as Task::compute does.
template <class Work>
auto compute_on_baskets(Task& task, const itemsets::Baskets& baskets, const Work& work) {
  constexpr size_t kTinyInput = 256;
  return task.compute([&] {
    if (baskets.lists().values.size() <= kTinyInput) task.call().start_alone();
    Processors<itemsets::Processor> processors = task.device().itemset_processors();
    return work(itemsets::Context{task.call(), processors, cpu::bit_kernels()});
  });
}

bool ascends(std::span<const Code> codes) {
  return std::ranges::adjacent_find(codes, std::greater_equal()) == codes.end();
}

// The sets are sorted, and each value stands for items[value], an item of `baskets` or kNoCode.
void require_sets(Call& call, const itemsets::Lists& sets, std::span<const Code> items,
                  const itemsets::Baskets& baskets) {
  require(!sets.starts.empty() && sets.starts[0] == 0 && std::ranges::is_sorted(sets.starts) &&
          sets.starts.back() == sets.values.size() && are_below(sets.values, items.size()) &&
          std::ranges::all_of(
              items, [&](Code item) { return item == kNoCode || item < baskets.item_count(); }));
  for (size_t i = 0; i < sets.size(); ++i) {
    call.check();
    require(ascends(sets[i]));
  }
}

}  // namespace

using itemsets::Baskets;
using itemsets::Context;

PatternList MineItemsets::run(Task& task) const {
  const auto& input = task.input<Baskets>(baskets);
  require(ascends(containing) && are_below(containing, input.item_count()) &&
          is_valid(thresholds) && is_valid(selection));
  const auto mine = sorts ? itemsets::mine : itemsets::mine_unsorted;
  return compute_on_baskets(task, input, [&](const Context& context) {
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
      task, input, [&](const Context& context) { return mine_rules(context, input, query); });
}

Buffer<uint32_t> CountItemsets::run(Task& task) const {
  const auto& input = task.input<Baskets>(baskets);
  require_sets(task.call(), sets, items, input);
  return compute_on_baskets(
      task, input, [&](const Context& context) { return count_sets(context, input, sets, items); });
}

itemsets::TopRules MineTopRules::run(Task& task) const {
  const auto& input = task.input<Baskets>(baskets);
  require(query.top_k > 0 && query.max_p > 0 && query.max_p <= 1 && is_valid(query.thresholds) &&
          (!sides.antecedent || are_below(*sides.antecedent, input.item_count())) &&
          (!sides.consequent || are_below(*sides.consequent, input.item_count())));
  return compute_on_baskets(task, input, [&](const Context& context) {
    return mine_top_rules(context, input, query, sides);
  });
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
      task, input, [&](const Context& context) { return recommend(context, input, rules, k); });
}

}  // namespace pgp::engine
