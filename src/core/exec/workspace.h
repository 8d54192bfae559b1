// How a call's memory is divided. Each use that could take any amount asks Call::room_for() for its
// share of what is still available. The shares leave room for the uses that come later.
#pragma once

#include "core/memory/memory_budget.h"

namespace pgp {

struct Share {
  Place place;
  size_t divisor;
  size_t most_bytes = SIZE_MAX;  // beyond this, more is no faster
};

namespace workspace {

// Reading
inline constexpr Share kKeptRows{Place::kHost, 3};
inline constexpr Share kStreamedRows{Place::kHost, 16};

// Matching
inline constexpr Share kRankings{Place::kHost, 4, 256 * kMiB};
inline constexpr Share kQueryBatch{Place::kHost, 8, 32 * kMiB};
inline constexpr Share kQuantizedSlice{Place::kHost, 4};

// Itemsets
inline constexpr Share kSearchStructure{Place::kHost, 1};
inline constexpr Share kBitmapSlice{Place::kHost, 4};
inline constexpr Share kNarrowedBitmaps{Place::kHost, 4};
inline constexpr Share kProjectedBitmaps{Place::kHost, 4};  // of all threads together
inline constexpr Share kCandidateBatch{Place::kHost, 32};   // a search holds one for each level
inline constexpr Share kSetsOfRules{Place::kHost, 1};

}  // namespace workspace
}  // namespace pgp
