// The series kernels. All pointers are to GPU memory, and each function only queues its work.
#pragma once

#include "core/series/matrix.h"
#include "core/series/series_processor.h"
#include "cuda/families.h"

namespace pgp::gpu::series {

// Appends the round's windows whose lower bound is within its cutoff. Without a band the bound is
// the sum itself. `hits` must be long enough for all windows.
void bound_windows(Call& call, const ScanView& scan, const Round& round, Hit* hits,
                   uint32_t* count);

// A warp keeps the whole band in its registers.
inline constexpr size_t kWidestBand = 511;

// Replaces each lower bound by the sum along the best warping path, or by infinity if that is
// beyond the cutoff.
void warp_windows(Call& call, const ScanView& scan, double cutoff, Hit* hits, size_t count);

// Where a warp has paused. All zeros means between two tiles.
struct Walker {
  Tile tile;
  int32_t row;
  // The columns before it have their fresh sums in that row. With several channels, the diagonals
  // before it are done for the rows from there on.
  int32_t resume_at;
  double covariances[kTileDiagonals];
};

struct WalkProgress {
  unsigned long long taken_tiles;
  unsigned long long pauses;  // over all launches
};

struct Walk {
  Matrix matrix;           // of the first channel
  const Matrix* matrices;  // of each channel
  double* covariances;     // with several channels, kTileDiagonals for each walker and channel
  Key* keys;
  Walker* walkers;
  WalkProgress* progress;
};

// How many walkers run at once.
size_t most_walkers(Call& call, Scale scale, size_t channels);

// A walker with several channels pauses only between a few hundred fresh sums of each channel.
inline bool can_walk(size_t length, size_t channels) {
  return channels == 1 || channels * (length + 256) <= 65536;
}

void clear_keys(Call& call, const Walk& walk);

// What a tile costs depends on the data, so each walker watches the clock. It takes one tile after
// another, and pauses after a few milliseconds. The walk is over when none has paused.
void walk_tiles(Call& call, const Walk& walk, Scale scale, size_t walkers);

// Measures the distance to the nearest window for the rows from `begin` to `end`, once the walk is
// over.
void measure_nearest(Call& call, const Walk& walk, Scale scale, size_t begin, size_t end,
                     Nearest* nearest);

}  // namespace pgp::gpu::series
