// Foreseeing that a search explodes, as one without max_span does. Such a search could run for
// hours before its results passed max_results. Both functions give a number of rows that a call
// without top_k is certain to return, which may be 0.
#pragma once

#include "core/episodes/search.h"

namespace pgp::episodes {

// The longest episodes that are reckoned with. Their 2^52 parts are exact in a double.
inline constexpr uint32_t kLongestTried = 52;

inline uint64_t as_count(double count) { return static_cast<uint64_t>(std::min(count, 0x1p52)); }

// Foresees the rows from a few passes over the log, before the search.
uint64_t fewest_results(Call& call, const EventLog& log, const MiningRequest& request);

// Foresees the rows by following a few episodes of a level for as long as they stay frequent. A row
// is a wanted episode that has `min_confidence` as a rule.
uint64_t fewest_results_beyond(SearchContext& search, const PatternList& events,
                               const PatternList& level, double min_confidence);

}  // namespace pgp::episodes
