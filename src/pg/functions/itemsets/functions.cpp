// mine_itemsets and count_itemsets.
#include "engine/jobs/itemset_jobs.h"
#include "pg/functions/itemsets/given_sets.h"
#include "pg/functions/itemsets/itemset_arguments.h"
#include "pg/functions/mining/pattern_rows.h"

namespace pgp::pg {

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

PGP_FUNCTION(count_itemsets) {
  const TableExpr table(call.arguments(), "table_expr");
  const TableExpr sets_table(call.arguments(), "itemsets_expr", RowOrder::kAsGiven);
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
