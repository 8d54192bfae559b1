// The arguments that the itemset functions share, and mine_itemsets, which also runs on shards.
#pragma once

#include "core/itemsets/query.h"
#include "pg/functions/itemsets/basket_input.h"
#include "pg/functions/mining/mining_arguments.h"
#include "pg/functions/mining/pattern_rows.h"

namespace pgp::pg {

inline const OptionArgument<itemsets::Kind> kKind{"kind",
                                                  {{"all", itemsets::Kind::kAll},
                                                   {"closed", itemsets::Kind::kClosed},
                                                   {"maximal", itemsets::Kind::kMaximal}}};
inline constexpr Argument kContaining{"containing", TEXTARRAYOID};

inline const Declaration kMineItemsets{
    "mine_itemsets",
    {kTableExpr, kMinSupport, kMinCount, kKind, kMinSize, kMaxSize, kTopK, kContaining, kParams},
    kItemsetColumns,
    top_k_rows};

// The thresholds, kind, sizes and top_k.
itemsets::Query itemset_query(const Arguments& arguments);

struct NamedItems {
  std::string_view name;
  std::vector<std::string> texts;
};

// Reads a text[] argument, and checks its items against `type` before the table is read.
std::optional<NamedItems> items_argument(SqlCall& call, std::string_view name,
                                         const ValueType& type);

// The codes are sorted and distinct, so a kNoCode for the items that the table lacks comes last.
Buffer<Code> codes_of(Call& call, const Dictionary& table, const NamedItems& items);
// codes_of(), with a NOTICE of the items that the table lacks. A shard sends none.
Buffer<Code> noticed_codes_of(SqlCall& call, const Dictionary& table, const NamedItems& items);
// For a list that limits one side of a rule: noticed_codes_of() without the kNoCode.
std::optional<Buffer<Code>> allowed_codes_of(SqlCall& call, const Dictionary& table,
                                             const std::optional<NamedItems>& items);

}  // namespace pgp::pg
