// How a call's memory is divided. Each use that could take any amount asks Call::available_for()
// for its share of what is still available. The shares leave memory for the uses that come later.
#pragma once

#include "core/memory/memory_budget.h"

namespace pgp {

struct Share {
  Location location;
  size_t divisor;
  size_t most_bytes = SIZE_MAX;  // beyond this, more is no faster
};

namespace workspace {

// Reading
inline constexpr Share kKeptRows{Location::kHost, 3};
inline constexpr Share kStreamedRows{Location::kHost, 16, 256 * kMiB};
// Parallel workers feed so much, and pass the rest to their leader. Rows in lanes are copied later.
inline constexpr Share kFedRows{Location::kHost, 2};
inline constexpr Share kRowsInLanes{Location::kHost, 6};

// An input, or a form of it, that stays on the GPU. An input that is larger passes through in
// slices.
inline constexpr Share kResidentCopy{Location::kGpu, 2};

// Matching
inline constexpr Share kRankings{Location::kHost, 4, 256 * kMiB};
inline constexpr Share kQueryBatch{Location::kHost, 8, 32 * kMiB};
inline constexpr Share kQuantizedSlice{Location::kHost, 4};
inline constexpr Share kBoxTree{Location::kHost, 3};
inline constexpr Share kFirstPass{Location::kHost, 3};  // its queries, and the fit of its axes
inline constexpr Share kShortlists{Location::kHost, 2, 512 * kMiB};
inline constexpr Share kGpuRowSlice{Location::kGpu, 8};  // two exist at a time
inline constexpr Share kGpuQuantizedRows{Location::kGpu, 4};
inline constexpr Share kGpuQueryBatch{Location::kGpu, 4, 512 * kMiB};  // with its lists

// The index
inline constexpr Share kGpuIndexCopy{Location::kGpu, 1};

// Clusters
inline constexpr Share kDirections{Location::kHost, 2};
inline constexpr Share kCrossingQueries{Location::kHost, 4, 128 * kMiB};
inline constexpr Share kGpuScreenedPoints{Location::kGpu, 8, 64 * kMiB};

// Itemsets
inline constexpr Share kSearchStructure{Location::kHost, 1};
inline constexpr Share kBitmapSlice{Location::kHost, 4};
inline constexpr Share kNarrowedBitmaps{Location::kHost, 4};
inline constexpr Share kProjectedBitmaps{Location::kHost, 4};  // of all threads together
inline constexpr Share kCandidateBatch{Location::kHost, 32};   // a search holds one for each level
inline constexpr Share kSetsOfRules{Location::kHost, 1};
inline constexpr Share kGatheredBitmaps{Location::kHost, 4, 64 * kMiB};
inline constexpr Share kGpuBitmapSlice{Location::kGpu, 3, 64 * kMiB};  // two exist at a time
inline constexpr Share kGpuBasketSlice{Location::kGpu, 8, 32 * kMiB};  // likewise
inline constexpr Share kGpuPairs{Location::kGpu, 2, 3 * kGiB};
inline constexpr Share kGpuCandidateBatch{Location::kGpu, 4, 64 * kMiB};

// Episodes
inline constexpr Share kGpuLogSlice{Location::kGpu, 3};
inline constexpr Share kGpuEpisodeBatch{Location::kGpu, 2};
inline constexpr Share kGpuOccurrenceLists{Location::kGpu, 6, 512 * kMiB};  // for each level
inline constexpr Share kGpuCursors{Location::kGpu, 2, 256 * kMiB};
inline constexpr Share kGpuKeptLevel{Location::kGpu, 6, 16 * kGiB};  // two exist at a time

// Series
inline constexpr Share kGpuSeriesSlice{Location::kGpu, 4, 256 * kMiB};
inline constexpr Share kGpuSeriesHits{Location::kGpu, 2, 32 * kMiB};
inline constexpr Share kGpuProfile{Location::kGpu, 1};
inline constexpr Share kGpuWalkers{Location::kGpu, 2};

}  // namespace workspace
}  // namespace pgp
