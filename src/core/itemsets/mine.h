// mine_itemsets.
#pragma once

#include <optional>

#include "core/itemsets/processor.h"
#include "core/itemsets/query.h"
#include "core/mining/pattern_list.h"

namespace pgp::itemsets {

// The sets that the query asks for, in the order of the result. Throws 54000 past max_results.
PatternList mine(const Context& context, const Baskets& baskets, const Query& query);

// The sets of mine(), in no order. With top_k, the best k are among those returned.
PatternList mine_unsorted(const Context& context, const Baskets& baskets, const Query& query);

// The sets of mine_unsorted(), or nothing if there are more than `limits.sets`.
std::optional<PatternList> try_mine(const Context& context, const Baskets& baskets,
                                    const Query& query, const Limits& limits);

}  // namespace pgp::itemsets
