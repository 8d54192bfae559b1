// The functions of association rules: mine_rules, count_rules, mine_top_rules and recommend.
#include <algorithm>
#include <limits>

#include "engine/jobs/itemset_jobs.h"
#include "pg/functions/itemsets/given_sets.h"
#include "pg/functions/itemsets/itemset_arguments.h"
#include "pg/types/texts.h"

namespace pgp::pg {
namespace {

constexpr Float8Argument kMinLift{
    "min_lift",
    "NULL",
    {.least = 0, .hint = "A lift above 1 means that the two sides go together."}};
constexpr Float8Argument kMaxP{
    "max_p", "0.05",
    share_above_zero("It is a probability, such as 0.05. With 1, every rule passes.")};
constexpr IntArgument kMaxConsequentSize{"max_consequent_size"};
constexpr Argument kAntecedentIn{"antecedent_in", TEXTARRAYOID};
constexpr Argument kConsequentIn{"consequent_in", TEXTARRAYOID};
constexpr Argument kBasketsExpr = table_argument("baskets_expr", TableRole::kMain);
const OptionArgument<itemsets::RuleOrder> kOrderBy{
    "order_by",
    {{"leverage", itemsets::RuleOrder::kLeverage},
     {"lift", itemsets::RuleOrder::kLift},
     {"confidence", itemsets::RuleOrder::kConfidence}}};

constexpr const char* kRuleColumns =
    "antecedent text[], consequent text[], count bigint, support float8, confidence float8, "
    "lift float8, leverage float8, conviction float8, antecedent_count bigint, "
    "consequent_count bigint";

// Writes rows of kRuleColumns.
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
                 Int64GetDatum(count), float8_or_null(support), float8_or_null(confidence),
                 float8_or_null(itemsets::lift_of(count, from.count, to.count, baskets_)),
                 float8_or_null(leverage), float8_or_null(conviction), Int64GetDatum(from.count),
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
  itemsets::TopRuleQuery query{arguments[kTopK].value(), arguments[kOrderBy],
                               arguments[kMaxP].value()};
  if (arguments.datum(kMinSupport) || arguments.datum(kMinCount)) {
    query.thresholds = thresholds_argument(arguments);
  } else if (query.order != kLeverage) {
    throw Error(
        ErrorCode::kInvalidArgument,
        concat("order_by \"", query.order == kLift ? "lift" : "confidence", "\" needs a threshold"),
        "Give min_support or min_count, or the rarest rules would come first.");
  }
  query.min_confidence = arguments[kMinConfidence].value();
  query.max_size = rule_size_argument(arguments);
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

void check_named_baskets(const TableExpr& table) {
  if (table.columns().size() == 1) {
    const Error error =
        table.wrong_column_count("(basket, item), (basket, items[]) or (basket, flag, flag, ...)");
    throw Error(error.code(), error.what(),
                "Select an id before the items, which the result will name the basket by.");
  }
  check_basket_columns(table);
}

}  // namespace

const Declaration kMineRules{"mine_rules",
                             {kTableExpr, kMinSupport, kMinConfidence, kMinCount, kMinLift,
                              kMaxSize, kMaxConsequentSize, kConsequentIn, kParams},
                             kRuleColumns};
PGP_FUNCTION(mine_rules, kMineRules) {
  const TableExpr table(arguments, kTableExpr);
  const ValueType item_type = check_basket_columns(table);
  engine::MineRules query{0, thresholds_argument(arguments), arguments[kMinConfidence].value(),
                          arguments[kMinLift].value_or(0), rule_size_argument(arguments)};
  query.max_consequent_size = arguments[kMaxConsequentSize].value_or(UINT32_MAX);
  const auto consequent_in = items_argument(call, kConsequentIn, item_type);

  const BasketInput baskets = load_baskets(call, table);
  query.baskets = baskets.input.id;
  query.consequent_in = allowed_codes_of(call, baskets.items, consequent_in);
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

const Declaration kCountRules{
    "count_rules", {kTableExpr, kRulesExpr, kParams}, kRuleColumns, rule_rows};
PGP_FUNCTION(count_rules, kCountRules) {
  const TableExpr table(arguments, kTableExpr);
  const TableExpr rules_table(arguments, kRulesExpr, RowOrder::kAsGiven);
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

const Declaration kMineTopRules{
    "mine_top_rules",
    {kTableExpr, kTopK.with_default("20"), kOrderBy, kMaxP, kMinSupport, kMinCount,
     kMinConfidence.with_default("0"), kMaxSize.with_default("4"), kAntecedentIn, kConsequentIn,
     kParams},
    "antecedent text[], consequent text, count bigint, support float8, confidence float8, "
    "lift float8, leverage float8, improvement float8, p_value float8",
    top_k_rows};
PGP_FUNCTION(mine_top_rules, kMineTopRules) {
  const TableExpr table(arguments, kTableExpr);
  const ValueType item_type = check_basket_columns(table);
  const itemsets::TopRuleQuery query = top_rule_query(arguments);
  const auto antecedent_in = items_argument(call, kAntecedentIn, item_type);
  const auto consequent_in = items_argument(call, kConsequentIn, item_type);

  const BasketInput baskets = load_baskets(call, table);
  const engine::MineTopRules job{baskets.input.id,
                                 query,
                                 {allowed_codes_of(call, baskets.items, antecedent_in),
                                  allowed_codes_of(call, baskets.items, consequent_in)}};
  write_top_rules(call, baskets, call.compute(job));
}

const Declaration kRecommend{"recommend",
                             {kRulesExpr, kBasketsExpr, kK.with_default("5"), kParams},
                             "basket text, rank bigint, item text, score float8, antecedent text[]",
                             [](const PlannedCall& call) {
                               return scaled(call.baskets(kBasketsExpr), call.integer(kK).value());
                             }};
PGP_FUNCTION(recommend, kRecommend) {
  const TableExpr rules_table(arguments, kRulesExpr);
  const TableExpr table(arguments, kBasketsExpr);
  check_rule_columns(rules_table, RuleColumns::kSidesAndScore);
  check_named_baskets(table);
  const uint64_t k = arguments[kK].value();

  const Loaded<NamedBasketMetadata> baskets = load_named_baskets(call, table);
  GivenRules given = read_rules(call, rules_table, baskets.items);
  const engine::Recommend job{baskets.input.id,
                              {std::move(given.antecedents), std::move(given.consequents),
                               std::move(given.scores), std::move(given.in_table)},
                              k};
  const Buffer<itemsets::Recommendation> found = call.compute(job);

  Texts ids(baskets.ids.values());
  Texts items(given.dictionary.values());
  TextArray antecedent;
  call.results().expect(found.size());
  for (size_t i = 0, rank = 0; i < found.size(); ++i) {
    const auto [basket, value, rule] = found[i];
    rank = i > 0 && found[i - 1].basket == basket ? rank + 1 : 1;
    call.results().add(ids.datum(basket), Int64GetDatum(rank), items.datum(value),
                       Float8GetDatum(job.rules.scores[rule]),
                       antecedent.of(items, job.rules.antecedents[rule]));
  }
}

}  // namespace pgp::pg
