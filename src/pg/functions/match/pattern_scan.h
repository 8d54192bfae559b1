// Reading the rows of a patternMatch, which need not all fit in memory.
#pragma once

#include "pg/functions/match/match_results.h"
#include "pg/functions/match/pattern_request.h"

namespace pgp::pg {

// Keeps as many rows as the cache would take, and returns them unsearched. The others are searched
// as they come, into `results`.
Examples scan_for_pattern(SqlCall& call, const PatternRequest& request, const CacheLookup& lookup,
                          MatchResults& results);

}  // namespace pgp::pg
