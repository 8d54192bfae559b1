// The arguments that the itemset functions share. Each throws 22023 for a bad value.
#pragma once

#include "core/itemsets/query.h"
#include "pg/functions/itemsets/basket_input.h"

namespace pgp::pg {

// The thresholds, kind, sizes and top_k.
itemsets::Query itemset_query(const Arguments& arguments);

// The items of a text[] argument. They are read before the table is, so that a mistake shows early.
std::optional<ValueList> items_argument(SqlCall& call, std::string_view name,
                                        const ValueType& type);

// Sorted and distinct, so a kNoCode for the items that the table lacks comes last.
Buffer<Code> codes_of(Call& call, const BasketInput& baskets, const ValueList& items);

}  // namespace pgp::pg
