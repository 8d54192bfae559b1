// Foreseeing that a search explodes, as one without max_span does. It could run for hours before
// its results passed max_results. Both functions give a number of episodes that a call without
// top_k is certain to find, which may be 0.
#pragma once

#include "core/episodes/search.h"

namespace pgp::episodes {

// From a few passes over the log, before the search.
uint64_t fewest_results(Call& call, const EventLog& log, const MiningRequest& request);

// From following a few episodes of a level for as long as they stay frequent.
uint64_t fewest_results_beyond(Search& search, const PatternList& events, const PatternList& level);

}  // namespace pgp::episodes
