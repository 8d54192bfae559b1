// mine_rules, count_rules and mine_top_rules.
#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/jobs/itemset_jobs.h"
#include "engine/jobs/rule_jobs.h"
#include "pg/functions/itemsets/given_sets.h"
#include "pg/functions/itemsets/itemset_arguments.h"
#include "pg/functions/mining/mining_arguments.h"
#include "pg/types/texts.h"

namespace pgp::pg {
namespace {

double ratio(uint64_t count, uint64_t total) {
  return static_cast<double>(count) / static_cast<double>(total);
}

// 0 to 0 gives NaN, and so does all that is computed from it.
std::optional<Datum> measure(double value) {
  return std::isnan(value) ? std::nullopt : std::optional(Float8GetDatum(value));
}

// The columns of mine_rules.
class RuleRows {
 public:
  RuleRows(SqlCall& call, const ValueList& items, uint64_t baskets, size_t rules)
      : results_(call.results()), texts_(items), baskets_(baskets) {
    results_.expect(rules);
  }

  void add(const Pattern& from, const Pattern& to, uint32_t count) {
    const double support = ratio(count, baskets_);
    const double confidence = ratio(count, from.count);
    const double leverage = support - ratio(from.count, baskets_) * ratio(to.count, baskets_);
    const double conviction = count == from.count && count > 0
                                  ? std::numeric_limits<double>::infinity()
                                  : (1 - ratio(to.count, baskets_)) / (1 - confidence);
    results_.add(antecedent_.of(texts_, from.codes), consequent_.of(texts_, to.codes),
                 Int64GetDatum(count), measure(support), measure(confidence),
                 measure(itemsets::lift_of(count, from.count, to.count, baskets_)),
                 measure(leverage), measure(conviction), Int64GetDatum(from.count),
                 Int64GetDatum(to.count));
  }

 private:
  ResultSet& results_;
  Texts texts_;
  TextArray antecedent_;
  TextArray consequent_;
  uint64_t baskets_;
};

// Three sets for each rule: its antecedent, its consequent, and both together.
itemsets::Lists sets_to_count(Call& call, const GivenRules& rules) {
  itemsets::Lists sets;
  for (size_t i = 0; i < rules.antecedents.size(); ++i) {
    call.check();
    const std::span<const Code> from = rules.antecedents[i];
    const std::span<const Code> to = rules.consequents[i];
    for (const std::span<const Code> side : {from, to}) {
      append_in_chunks(call, sets.values, side);
      sets.end_list();
    }
    const std::span both(sets.values.extend(from.size() + to.size()), from.size() + to.size());
    std::ranges::merge(from, to, both.begin());
    sets.end_list();
    if (const auto twice = std::ranges::adjacent_find(both); twice != both.end()) {
      throw Error(
          ErrorCode::kBadValue,
          concat("a rule of rules_expr has the item ",
                 pg::quoted(Texts(rules.dictionary.values()).view(*twice)), " on both sides"),
          "Such a rule always holds. Remove the item from one side.");
    }
  }
  return sets;
}

itemsets::TopRuleQuery top_rule_query(const Arguments& arguments) {
  using enum itemsets::RuleOrder;
  itemsets::TopRuleQuery query;
  query.top_k = arguments.positive("top_k").value_or(query.top_k);
  query.order = arguments.option<itemsets::RuleOrder>(
      "order_by", {{"leverage", kLeverage}, {"lift", kLift}, {"confidence", kConfidence}});
  query.max_p = arguments.number("max_p").value_or(query.max_p);
  if (query.max_p <= 0 || query.max_p > 1) {
    throw invalid_argument("max_p", "be above 0 and at most 1", query.max_p,
                           "It is a probability, such as 0.05. With 1, every rule passes.");
  }
  if (arguments.datum("min_support") || arguments.datum("min_count")) {
    query.thresholds = thresholds_argument(arguments);
  } else if (query.order != kLeverage) {
    throw Error(
        ErrorCode::kInvalidArgument,
        concat("order_by \"", query.order == kLift ? "lift" : "confidence", "\" needs a threshold"),
        "Give min_support or min_count, or the rarest rules would come first.");
  }
  if (arguments.datum("min_confidence")) query.min_confidence = min_confidence_argument(arguments);
  if (arguments.datum("max_size")) query.max_size = rule_size_argument(arguments);
  return query;
}

void write_top_rules(SqlCall& call, const BasketInput& baskets, const itemsets::TopRules& found) {
  const uint64_t total = baskets.input.count;
  Texts texts(baskets.items.values());
  TextArray antecedent;
  call.results().expect(found.rules.size());
  for (const itemsets::TopRule& rule : found.rules) {
    const itemsets::RuleCounts& counts = rule.counts;
    call.results().add(
        antecedent.of(texts, found.antecedent(rule)), texts.datum(rule.consequent),
        Int64GetDatum(counts.both), Float8GetDatum(ratio(counts.both, total)),
        Float8GetDatum(ratio(counts.both, counts.antecedent)),
        Float8GetDatum(itemsets::lift_of(counts.both, counts.antecedent, counts.consequent, total)),
        Float8GetDatum(itemsets::leverage_of(counts, total)), Float8GetDatum(rule.improvement),
        Float8GetDatum(rule.p_value));
  }
}

}  // namespace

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
  query.consequent_in = allowed_codes_of(call, baskets, consequent_in);
  if (query.consequent_in && query.consequent_in->empty()) return;
  const itemsets::Rules found = call.compute(query);

  constexpr size_t kLookAhead = PatternList::kLookAhead;
  RuleRows rows(call, baskets.items.values(), baskets.input.count, found.rules.size());
  for (size_t i = 0; i < found.rules.size(); ++i) {
    if (i + kLookAhead < found.rules.size()) {
      found.sets.prefetch(found.rules[i + kLookAhead].antecedent);
      found.sets.prefetch(found.rules[i + kLookAhead].consequent);
    }
    const itemsets::Rule& rule = found.rules[i];
    rows.add(found.sets[rule.antecedent], found.sets[rule.consequent], rule.count);
  }
}

PGP_FUNCTION(count_rules) {
  const TableExpr table(call.arguments(), "table_expr");
  const TableExpr rules_table(call.arguments(), "rules_expr", RowOrder::kAsGiven);
  check_basket_columns(table);
  check_rule_columns(rules_table, RuleColumns::kSides);

  const BasketInput baskets = load_baskets(call, table);
  GivenRules rules = read_rules(call, rules_table, baskets.items);
  const Buffer<uint32_t> counts = call.compute(engine::CountItemsets{
      baskets.input.id, sets_to_count(call, rules), std::move(rules.in_table)});

  RuleRows rows(call, rules.dictionary.values(), baskets.input.count, rules.antecedents.size());
  for (size_t i = 0; i < rules.antecedents.size(); ++i) {
    rows.add({rules.antecedents[i], counts[3 * i]}, {rules.consequents[i], counts[3 * i + 1]},
             counts[3 * i + 2]);
  }
}

PGP_FUNCTION(mine_top_rules) {
  const TableExpr table(call.arguments(), "table_expr");
  const ValueType item_type = check_basket_columns(table);
  const itemsets::TopRuleQuery query = top_rule_query(call.arguments());
  const auto antecedent_in = items_argument(call, "antecedent_in", item_type);
  const auto consequent_in = items_argument(call, "consequent_in", item_type);

  const BasketInput baskets = load_baskets(call, table);
  const engine::MineTopRules job{baskets.input.id,
                                 query,
                                 {allowed_codes_of(call, baskets, antecedent_in),
                                  allowed_codes_of(call, baskets, consequent_in)}};
  write_top_rules(call, baskets, call.compute(job));
}

}  // namespace pgp::pg
