// The arguments that the itemset functions share. Each throws 22023 for a bad value.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/itemsets/query.h"
#include "pg/functions/itemsets/basket_input.h"

namespace pgp::pg {

// The thresholds, kind, sizes and top_k.
itemsets::Query itemset_query(const Arguments& arguments);

struct ItemsArgument {
  std::string_view name;
  std::vector<std::string> texts;
};

// A text[] argument. It is checked before the table is read, so that a mistake shows early.
std::optional<ItemsArgument> items_argument(SqlCall& call, std::string_view name,
                                            const ValueType& type);

// Sorted and distinct, so a kNoCode for the items that the table lacks comes last.
Buffer<Code> codes_of(Call& call, const BasketInput& baskets, const ItemsArgument& items);
// The same, with a NOTICE of those that it lacks. On a shard they are no news.
Buffer<Code> noticed_codes_of(SqlCall& call, const BasketInput& baskets,
                              const ItemsArgument& items);
// For a list that limits one side of a rule: the same without the kNoCode.
std::optional<Buffer<Code>> allowed_codes_of(SqlCall& call, const BasketInput& baskets,
                                             const std::optional<ItemsArgument>& items);

}  // namespace pgp::pg
