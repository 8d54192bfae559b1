// Lets each parallel worker decode its events and send them straight to the engine.
#pragma once

#include "pg/scan/row_filter.h"

namespace pgp::pg {

// For the shapes of LogColumns, with times of which counts_exactly() is true.
RowFilterRecipe event_feed(uint64_t ticket);

}  // namespace pgp::pg
