// Lets each parallel worker of a patternMatch decode its rows and send them straight to the engine,
// so that the first call is parallel and also fills the cache.
#pragma once

#include <cstdint>

#include "pg/scan/row_filter.h"

namespace pgp::pg {

// Every row that the leader does not see was sent. If the engine then has fewer, some were lost.
RowFilterRecipe worker_feed(uint64_t ticket, size_t width, bool are_bits);

}  // namespace pgp::pg
