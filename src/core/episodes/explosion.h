#pragma once

#include "core/episodes/search.h"

namespace pgp::episodes {

// A number of rows that a call without top_k is certain to return, found in a few passes over the
// log. It catches the search that lacks a max_span, which would run for hours before its results
// passed max_results. It is 0 if there are limits, or if the result cannot be that large.
uint64_t fewest_results(Call& call, const EventLog& log, const MiningRequest& request);

}  // namespace pgp::episodes
