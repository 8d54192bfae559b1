// Lets each parallel worker decode its baskets and send them straight to the engine.
#pragma once

#include "pg/query/table_expr.h"
#include "pg/scan/row_filter.h"

namespace pgp::pg {

// Whether the items are integers, and any ids fit in a word.
bool can_feed_baskets(const TableExpr& table);

// Every row that the leader does not see was sent. If the engine then has fewer, some were lost.
RowFilterRecipe basket_feed(uint64_t ticket);

}  // namespace pgp::pg
