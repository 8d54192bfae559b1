// mine_itemsets, mine_rules and count_itemsets.
#include <algorithm>
#include <limits>

#include "core/exec/sort.h"
#include "engine/jobs/itemset_jobs.h"
#include "pg/functions/itemsets/itemset_arguments.h"
#include "pg/functions/mining/given_patterns.h"
#include "pg/functions/mining/mining_arguments.h"
#include "pg/functions/mining/pattern_rows.h"

namespace pgp::pg {
namespace {

double share(uint64_t count, const BasketInput& baskets) {
  return static_cast<double>(count) / static_cast<double>(baskets.input.count);
}

void write_rules(SqlCall& call, const BasketInput& baskets, const itemsets::Rules& found) {
  constexpr size_t kLookAhead = PatternList::kLookAhead;
  Texts texts(baskets.items.values());
  TextArray antecedent;
  TextArray consequent;
  call.results().expect(found.rules.size());
  for (size_t i = 0; i < found.rules.size(); ++i) {
    if (i + kLookAhead < found.rules.size()) {
      found.sets.prefetch(found.rules[i + kLookAhead].antecedent);
      found.sets.prefetch(found.rules[i + kLookAhead].consequent);
    }
    const itemsets::Rule& rule = found.rules[i];
    const Pattern from = found.sets[rule.antecedent];
    const Pattern to = found.sets[rule.consequent];
    const double support = share(rule.count, baskets);
    const double leverage = support - share(from.count, baskets) * share(to.count, baskets);
    const double conviction = rule.count == from.count
                                  ? std::numeric_limits<double>::infinity()
                                  : (1 - share(to.count, baskets)) / (1 - rule.confidence);
    call.results().add(
        antecedent.of(texts, from.codes), consequent.of(texts, to.codes), Int64GetDatum(rule.count),
        Float8GetDatum(support), Float8GetDatum(rule.confidence),
        Float8GetDatum(itemsets::lift_of(rule.count, from.count, to.count, baskets.input.count)),
        Float8GetDatum(leverage), Float8GetDatum(conviction), Int64GetDatum(from.count),
        Int64GetDatum(to.count));
  }
}

// Each given set sorted and without repeats, still in the codes of its own dictionary.
itemsets::Lists normalised(Call& call, const GivenPatterns& given) {
  itemsets::Lists sets;
  for (size_t i = 0; i < given.size(); ++i) {
    call.check();
    sets.values.append(given[i]);
    const std::span set(sets.values.data() + sets.starts.back(), sets.values.end());
    parallel_sort(call, set);
    sets.values.resize(sets.starts.back() + (std::unique(set.begin(), set.end()) - set.begin()));
    sets.end_list();
  }
  return sets;
}

}  // namespace

PGP_FUNCTION(mine_itemsets) {
  const Arguments& arguments = call.arguments();
  const TableExpr table(arguments, "table_expr");
  const ValueType item_type = check_basket_columns(table);
  const itemsets::Query query = itemset_query(arguments);
  const auto containing = items_argument(call, "containing", item_type);

  const BasketInput baskets = load_baskets(call, table);
  Buffer<Code> required =
      containing ? noticed_codes_of(call, baskets, *containing) : Buffer<Code>();
  if (!required.empty() && required.back() == kNoCode) return;
  const PatternList found = call.compute(engine::MineItemsets{
      baskets.input.id, query.thresholds, query.kind, query.selection, std::move(required)});
  PatternRows(call, Family::kItemsets, baskets.items.values(), baskets.input.count).add_all(found);
}

PGP_FUNCTION(mine_rules) {
  const Arguments& arguments = call.arguments();
  const TableExpr table(arguments, "table_expr");
  const ValueType item_type = check_basket_columns(table);
  engine::MineRules query{0, thresholds_argument(arguments), min_confidence_argument(arguments),
                          arguments.number("min_lift").value_or(0), rule_size_argument(arguments)};
  if (query.min_lift < 0) {
    throw invalid_argument("min_lift", "be at least 0", query.min_lift,
                           "A lift above 1 means that the two sides go together.");
  }
  query.max_consequent_size = arguments.positive("max_consequent_size").value_or(UINT32_MAX);
  const auto consequent_in = items_argument(call, "consequent_in", item_type);

  const BasketInput baskets = load_baskets(call, table);
  query.baskets = baskets.input.id;
  if (consequent_in) {
    Buffer<Code> allowed = noticed_codes_of(call, baskets, *consequent_in);
    if (!allowed.empty() && allowed.back() == kNoCode) allowed.pop_back();
    if (allowed.empty()) return;
    query.consequent_in = std::move(allowed);
  }
  write_rules(call, baskets, call.compute(query));
}

PGP_FUNCTION(count_itemsets) {
  const TableExpr table(call.arguments(), "table_expr");
  const TableExpr sets_table(call.arguments(), "itemsets_expr");
  check_basket_columns(table);
  check_pattern_column(sets_table);

  const BasketInput baskets = load_baskets(call, table);
  GivenPatterns given = read_patterns(call, sets_table, baskets.items);
  const engine::CountItemsets job{baskets.input.id, normalised(call, given),
                                  std::move(given.in_table)};
  const Buffer<uint32_t> counts = call.compute(job);
  const itemsets::Lists& sets = job.sets;

  PatternRows rows(call, Family::kItemsets, given.dictionary.values(), baskets.input.count);
  call.results().expect(sets.size());
  for (size_t i = 0; i < sets.size(); ++i) rows.add({sets[i], counts[i]});
}

}  // namespace pgp::pg
