// mine_itemsets and count_itemsets.
#include "engine/jobs/itemset_jobs.h"
#include "pg/functions/itemsets/given_sets.h"
#include "pg/functions/itemsets/itemset_arguments.h"

namespace pgp::pg {

PGP_FUNCTION(mine_itemsets, kMineItemsets) {
  const TableExpr table(arguments, kTableExpr);
  const ValueType item_type = check_basket_columns(table);
  const itemsets::Query query = itemset_query(arguments);
  const auto containing = items_argument(call, kContaining, item_type);

  const BasketInput baskets = load_baskets(call, table);
  Buffer<Code> required =
      containing ? noticed_codes_of(call, baskets.items, *containing) : Buffer<Code>();
  if (!required.empty() && required.back() == kNoCode) return;
  const PatternList found = call.compute(engine::MineItemsets{
      baskets.input.id, query.thresholds, query.kind, query.selection, std::move(required)});
  PatternRows(call, Family::kItemsets, baskets.items.values(), baskets.input.count).add_all(found);
}

constexpr Argument kItemsetsExpr = table_argument("itemsets_expr");
const Declaration kCountItemsets{"count_itemsets",
                                 {kTableExpr, kItemsetsExpr, kParams},
                                 kItemsetColumns,
                                 [](const PlannedCall& call) { return call.rows(kItemsetsExpr); }};
PGP_FUNCTION(count_itemsets, kCountItemsets) {
  const TableExpr table(arguments, kTableExpr);
  const TableExpr sets_table(arguments, kItemsetsExpr, RowOrder::kAsGiven);
  check_basket_columns(table);
  check_pattern_column(sets_table);

  const BasketInput baskets = load_baskets(call, table);
  GivenPatterns given = read_patterns(call, Family::kItemsets, sets_table, baskets.items);
  const engine::CountItemsets job{baskets.input.id, sets_of(call, given),
                                  std::move(given.in_table)};
  const Buffer<uint32_t> counts = call.compute(job);
  const itemsets::Lists& sets = job.sets;

  PatternRows rows(call, Family::kItemsets, given.dictionary.values(), baskets.input.count);
  call.results().expect(sets.size());
  for (size_t i = 0; i < sets.size(); ++i) rows.add({sets[i], counts[i]});
}

}  // namespace pgp::pg
