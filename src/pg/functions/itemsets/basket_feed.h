// Lets each parallel worker decode its baskets and send them straight to the engine.
#pragma once

#include "pg/scan/row_filter.h"

namespace pgp::pg {

// For (basket, item), (basket, items[]) and (items[]).
RowFilterRecipe basket_feed(uint64_t ticket);

}  // namespace pgp::pg
