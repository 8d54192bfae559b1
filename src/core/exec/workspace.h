// How a call's memory is divided. Each use that could take any amount asks Call::room_for() for its
// share of what is still available. The shares leave memory for the uses that come later.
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
inline constexpr Share kStreamedRows{Place::kHost, 16, 256 * kMiB};
// Parallel workers feed so much, and pass the rest to their leader. Rows in lanes are copied later.
inline constexpr Share kFedRows{Place::kHost, 2};
inline constexpr Share kRowsInLanes{Place::kHost, 6};

// An input, or a form of it, that stays on the GPU. An input that is larger passes through in
// slices.
inline constexpr Share kResidentCopy{Place::kGpu, 2};

// Matching
inline constexpr Share kRankings{Place::kHost, 4, 256 * kMiB};
inline constexpr Share kQueryBatch{Place::kHost, 8, 32 * kMiB};
inline constexpr Share kQuantizedSlice{Place::kHost, 4};
inline constexpr Share kShortlists{Place::kHost, 2, 512 * kMiB};
inline constexpr Share kGpuRowSlice{Place::kGpu, 8};  // two exist at a time
inline constexpr Share kGpuQuantizedRows{Place::kGpu, 4};
inline constexpr Share kGpuQueryBatch{Place::kGpu, 4, 512 * kMiB};  // with its lists

// The index
inline constexpr Share kGpuIndexCopy{Place::kGpu, 1};

// Itemsets
inline constexpr Share kSearchStructure{Place::kHost, 1};
inline constexpr Share kBitmapSlice{Place::kHost, 4};
inline constexpr Share kNarrowedBitmaps{Place::kHost, 4};
inline constexpr Share kProjectedBitmaps{Place::kHost, 4};  // of all threads together
inline constexpr Share kCandidateBatch{Place::kHost, 32};   // a search holds one for each level
inline constexpr Share kSetsOfRules{Place::kHost, 1};
inline constexpr Share kGatheredBitmaps{Place::kHost, 4, 64 * kMiB};
inline constexpr Share kGpuBitmapSlice{Place::kGpu, 3, 64 * kMiB};  // two exist at a time
inline constexpr Share kGpuBasketSlice{Place::kGpu, 8, 32 * kMiB};  // likewise
inline constexpr Share kGpuPairs{Place::kGpu, 2, 3 * kGiB};
inline constexpr Share kGpuCandidateBatch{Place::kGpu, 4, 64 * kMiB};

// Episodes
inline constexpr Share kGpuLogSlice{Place::kGpu, 3};
inline constexpr Share kGpuEpisodeBatch{Place::kGpu, 2};
inline constexpr Share kGpuOccurrenceLists{Place::kGpu, 6, 512 * kMiB};  // for each level
inline constexpr Share kGpuCursors{Place::kGpu, 2, 256 * kMiB};
inline constexpr Share kGpuKeptLevel{Place::kGpu, 6, 16 * kGiB};  // two exist at a time

// Series
inline constexpr Share kGpuSeriesSlice{Place::kGpu, 4, 256 * kMiB};
inline constexpr Share kGpuSeriesHits{Place::kGpu, 2, 32 * kMiB};
inline constexpr Share kGpuProfile{Place::kGpu, 1};
inline constexpr Share kGpuWalkers{Place::kGpu, 2};

}  // namespace workspace
}  // namespace pgp
