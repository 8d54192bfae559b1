// recommend.
#include "engine/jobs/rule_jobs.h"
#include "pg/functions/itemsets/basket_input.h"
#include "pg/functions/itemsets/given_sets.h"
#include "pg/types/texts.h"

namespace pgp::pg {
namespace {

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

PGP_FUNCTION(recommend) {
  const TableExpr rules_table(call.arguments(), "rules_expr");
  const TableExpr table(call.arguments(), "baskets_expr");
  check_rule_columns(rules_table, RuleColumns::kSidesAndScore);
  check_named_baskets(table);
  const uint64_t k = call.arguments().positive("k").value_or(5);

  const Loaded<NamedBasketFacts> baskets = load_named_baskets(call, table);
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
