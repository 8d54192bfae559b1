// The matrix profile on the GPU: a warp walks down each tile of the matrix of pairs.
//
// A lane has eight diagonals side by side, and keeps their columns in registers. So a step loads
// one row and one column for eight pairs, and the time goes into arithmetic. Each window's best
// pair so far is a key in global memory, which an atomic minimum lowers. Few pairs beat a key, so a
// step only compares, and one vote of the warp decides whether to go further.
//
// What a tile costs depends on the data, and a kernel cannot be cancelled. So a warp watches the
// clock, saves its state in a Walker when its time is up, and goes on from there in the next
// launch.
//
// Any number of channels cannot stay in registers, so those have a plainer walk of their own.
#include "cuda/common/warp.cuh"
#include "cuda/series/scalar_math.cuh"

namespace pgp::gpu::series {
namespace {

constexpr int kPerLane = kTileDiagonals / kWarpSize;
// Rows and their columns come to shared memory for so many steps at a time.
constexpr int kChunkRows = 64;
constexpr int kChunkColumns = kChunkRows + kTileDiagonals;
constexpr int kStripRows = 8;  // of a walk with several channels
constexpr long long kCyclesPerLaunch = 6'000'000;
static_assert(kChunkColumns <= Windows::kPadding && kPartialSums == kWarpSize);

// A gap after each lane's columns spreads the lanes over all banks.
__host__ __device__ constexpr int spaced(int column) { return column + column / kPerLane; }

__device__ int rank_of(Key key) { return static_cast<int>(key >> 32); }
__device__ Key key_of(int rank, int window) {
  return Key{static_cast<uint32_t>(max(rank, 0))} << 32 | static_cast<uint32_t>(window);
}

// Reads past the first-level cache, which knows nothing of what other multiprocessors have found.
__device__ Key read_key(const Key* key) { return __ldcg(key); }
__device__ void lower_key(Key* key, Key found) {
  atomicMin(reinterpret_cast<unsigned long long*>(key), found);
}

// The sum of the products of two scaled windows, or of their squared differences, for all lanes.
template <bool kSquares>
__device__ double sum_pair(const Matrix& matrix, uint32_t row, const Frame<double> row_frame,
                           uint32_t column, const Frame<double> column_frame) {
  const double* left = matrix.rows.values + matrix.rows.positions[row];
  const double* right = matrix.columns.values + matrix.columns.positions[column];
  double sum = 0;
#pragma unroll 4
  for (uint32_t i = lane(); i < matrix.length; i += kWarpSize) {
    const double a = scaled(__ldg(left + i), row_frame);
    const double b = scaled(__ldg(right + i), column_frame);
    sum = kSquares ? add_square(sum, a - b) : multiply_add(a, b, sum);
  }
  // CUB does not promise an order of adding, and the order has to be the CPU's.
#pragma unroll
  for (unsigned half = kWarpSize / 2; half > 0; half /= 2) {
    sum += __shfl_xor_sync(kFullWarp, sum, half);
  }
  return sum;
}

template <Scale kScale>
__device__ Terms<kScale, double> terms_of(const WindowsView& windows, int window) {
  Terms<kScale, double> terms;
#pragma unroll
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = __ldg(windows.terms[i] + window);
  return terms;
}

// No step is taken to a tile's first row.
template <Scale kScale>
__device__ Terms<kScale, double> row_terms(const Matrix& matrix, const Tile& tile, int row) {
  Terms<kScale, double> terms = terms_of<kScale>(matrix.rows, row);
  if (row == tile.first_row) terms[kChange] = terms[kSwing] = 0;
  return terms;
}

// Where a warp is on its way through the tiles.
class TileCursor {
 protected:
  __device__ TileCursor(const Walk& walk, const Walker& walker)
      : walk_(walk),
        matrix_(walk.matrix),
        tile_(walker.tile),
        row_(walker.row),
        resume_at_(walker.resume_at) {
    // The host compiler sees the initialisers too, and knows no clock64().
    deadline_ = clock64() + kCyclesPerLaunch;
  }

  __device__ bool is_late() const { return __any_sync(kFullWarp, clock64() > deadline_); }

  // Takes a tile if the last is done. Returns false, and saves the place, if the time is up or no
  // tile is left.
  __device__ bool has_rows(Walker& walker) {
    bool pauses = is_late();
    for (; !pauses; pauses = is_late()) {
      if (row_ < tile_.end_row) return true;
      unsigned long long number = 0;
      if (lane() == 0) number = atomicAdd(&walk_.progress->taken_tiles, 1);
      number = __shfl_sync(kFullWarp, number, 0);
      if (number >= matrix_.tiles) break;
      tile_ = matrix_.tile(number);
      row_ = tile_.first_row;
    }
    walker.tile = tile_;
    walker.row = row_;
    walker.resume_at = resume_at_;
    if (pauses && lane() == 0) atomicAdd(&walk_.progress->pauses, 1);
    return false;
  }

  const Walk& walk_;
  const Matrix& matrix_;
  long long deadline_;
  Tile tile_;
  int row_;
  int resume_at_;
};

template <Scale kScale>
struct Chunk {
  Terms<kScale, double> rows[kChunkRows];
  Key row_keys[kChunkRows];
  int32_t first_allowed[kChunkRows];
  Terms<kScale, double> columns[spaced(kChunkColumns)];
  Key column_keys[spaced(kChunkColumns)];  // 0 where none is wanted
  double covariances[spaced(kTileDiagonals)];
};

template <Scale kScale>
class TileWalk : TileCursor {
 public:
  __device__ TileWalk(const Walk& walk, const Walker& walker, Chunk<kScale>& chunk)
      : TileCursor(walk, walker), chunk_(chunk) {}

  __device__ void run(Walker& walker) {
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) covariances_[i] = walker.covariances[i * kWarpSize + lane()];
    while (has_rows(walker)) walk_chunk();
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) walker.covariances[i * kWarpSize + lane()] = covariances_[i];
  }

 private:
  using WindowTerms = Terms<kScale, double>;

  __device__ void walk_chunk() {
    int steps = min(kChunkRows, tile_.end_row - row_);
    const bool has_restarts = matrix_.has_restarts(tile_, row_, row_ + steps);
    load_chunk();
    const bool has_new_keys = has_restarts || steps < kChunkRows
                                  ? walk_rows<false>(steps, has_restarts)
                                  : walk_rows<true>(steps, false);
    __syncwarp();
    if (has_new_keys && matrix_.is_symmetric()) store_column_keys();
    row_ += steps;
  }

  __device__ void load_chunk() {
    __syncwarp();
#pragma unroll
    for (int done = 0; done < kChunkRows; done += kWarpSize) {
      const int i = done + lane();
      chunk_.rows[i] = row_terms<kScale>(matrix_, tile_, row_ + i);
      const int row = min(row_ + i, matrix_.rows.count - 1);
      chunk_.row_keys[i] = read_key(walk_.keys + row);
      chunk_.first_allowed[i] = matrix_.is_symmetric() ? __ldg(matrix_.first_allowed + row) : 0;
    }
#pragma unroll
    for (int done = 0; done < kChunkColumns; done += kWarpSize) {
      const int i = done + lane();
      const int column = row_ + tile_.diagonal + i;
      const bool has_key = matrix_.is_symmetric() && column < tile_.end_column;
      chunk_.columns[spaced(i)] = terms_of<kScale>(matrix_.columns, column);
      chunk_.column_keys[spaced(i)] = has_key ? read_key(walk_.keys + column) : 0;
    }
    __syncwarp();
  }

  __device__ void store_column_keys() {
#pragma unroll
    for (int done = 0; done < kChunkColumns; done += kWarpSize) {
      const int i = done + lane();
      const Key key = chunk_.column_keys[spaced(i)];
      // Just the keys that this chunk has made name one of its rows.
      const bool is_own = static_cast<uint32_t>(key) - row_ < kChunkRows;
      const int column = row_ + tile_.diagonal + i;
      if (is_own && column < tile_.end_column) lower_key(walk_.keys + column, key);
    }
  }

  // A plain chunk is whole and has no restarts. Any other chunk may end early, and then lowers
  // `steps`. Returns whether there may be new keys.
  template <bool kIsPlain>
  __device__ bool walk_rows(int& steps, bool has_restarts) {
    // At step s, diagonal d has its column at (s + d) % kPerLane.
    WindowTerms columns[kPerLane];
    int column_ranks[kPerLane];
    int base = spaced(lane() * kPerLane);
    const auto load_column = [&](int offset) {
      columns[offset % kPerLane] = chunk_.columns[base + spaced(offset)];
      column_ranks[offset % kPerLane] = rank_of(chunk_.column_keys[base + spaced(offset)]);
    };
#pragma unroll
    for (int i = 0; i < kPerLane - 1; ++i) load_column(i);

    bool has_new_keys = false;
#pragma unroll 1
    for (int first = 0; first < kChunkRows; first += kPerLane, base += spaced(kPerLane)) {
#pragma unroll
      for (int turn = 0; turn < kPerLane; ++turn) {
        const int step = first + turn;
        if (!kIsPlain && step >= steps) return has_new_keys;
        if (!kIsPlain && has_restarts && !restart(row_ + step)) {
          steps = step;
          return has_new_keys;
        }
        load_column(turn + kPerLane - 1);
        const WindowTerms row = chunk_.rows[step];
        int ranks[kPerLane];
        int least = INT_MAX;
        bool passes = false;
#pragma unroll
        for (int d = 0; d < kPerLane; ++d) {
          const WindowTerms& column = columns[(turn + d) % kPerLane];
          covariances_[d] = advance(covariances_[d], row, column);
          ranks[d] = __double2hiint(score_of<kScale>(covariances_[d], row, column));
          least = min(least, ranks[d]);
          passes |= ranks[d] <= column_ranks[(turn + d) % kPerLane];
        }
        passes |= least <= rank_of(chunk_.row_keys[step]);
        if (__builtin_expect(__any_sync(kFullWarp, passes), 0)) {
          offer(step, ranks, &chunk_.column_keys[base], turn);
          has_new_keys = true;
        }
      }
    }
    return has_new_keys;
  }

  // Sums a row's restarts afresh. Returns false if the warp has paused, since a row of fresh sums
  // over long windows takes long.
  __device__ bool restart(int row) {
    double* own = &chunk_.covariances[spaced(lane() * kPerLane)];
#pragma unroll
    for (int d = 0; d < kPerLane; ++d) own[d] = covariances_[d];
    __syncwarp();
    bool has_paused = false;
    matrix_.for_each_restart(tile_, row, [&](int column) {
      if (has_paused || column < resume_at_) return;
      resume_at_ = column;
      has_paused = is_late();
      if (has_paused) return;
      const double sum = sum_pair<false>(matrix_, row, matrix_.rows.frames[row], column,
                                         matrix_.columns.frames[column]);
      if (lane() == 0) chunk_.covariances[spaced(column - row - tile_.diagonal)] = sum;
    });
    __syncwarp();
#pragma unroll
    for (int d = 0; d < kPerLane; ++d) covariances_[d] = own[d];
    if (!has_paused) resume_at_ = 0;
    return !has_paused;
  }

  // Each column belongs to one lane in a step, and the row to all.
  __device__ void offer(int step, const int (&ranks)[kPerLane], Key* column_keys, int turn) {
    const int row = row_ + step;
    const int first_column = row + tile_.diagonal + lane() * kPerLane;
    const int first_allowed = chunk_.first_allowed[step];
    const bool is_row_barred = matrix_.rows.bars(row);
    unsigned barred_columns = 0;
    if (matrix_.columns.is_barred != nullptr) {
#pragma unroll
      for (int d = 0; d < kPerLane; ++d)
        barred_columns |= unsigned{__ldg(matrix_.columns.is_barred + first_column + d)} << d;
    }
    Key best = kNoKey;
    __syncwarp();
#pragma unroll
    for (int d = 0; d < kPerLane; ++d) {
      const int column = first_column + d;
      const bool is_allowed = column >= first_allowed && column < tile_.end_column;
      // A branch here would have the loads of the keys wait for each other.
      const int rank = is_allowed ? ranks[d] : INT_MAX;
      best = min(best, key_of((barred_columns >> d & 1) != 0 ? INT_MAX : rank, column));
      Key& key = column_keys[spaced(turn + d)];
      key = min(key, key_of(is_row_barred ? INT_MAX : rank, row));
    }
    __syncwarp();
    if (!__any_sync(kFullWarp, best < chunk_.row_keys[step])) return;
    typename cub::WarpReduce<Key>::TempStorage empty;
    best = cub::WarpReduce<Key>(empty).Reduce(best, [](Key a, Key b) { return min(a, b); });
    if (lane() == 0) lower_key(walk_.keys + row, best);
  }

  Chunk<kScale>& chunk_;
  double covariances_[kPerLane];
};

// Sums afresh those of a row's restarts that lie in the warp's columns, which begin at `first`.
// Returns the lane's covariance.
__device__ __noinline__ double restart_lanes(const Matrix& matrix, Tile tile, int row, int first,
                                             double covariance) {
  matrix.for_each_restart(tile, row, [&](int column) {
    if (column < first || column >= first + static_cast<int>(kWarpSize)) return;
    const double sum = sum_pair<false>(matrix, row, matrix.rows.frames[row], column,
                                       matrix.columns.frames[column]);
    if (column == first + static_cast<int>(lane())) covariance = sum;
  });
  return covariance;
}

// Each lane takes one diagonal down a few rows, in one channel after the other, and adds up the
// scores of its pairs in registers. Between such strips the covariances lie in global memory.
template <Scale kScale>
class ChannelWalk : TileCursor {
 public:
  __device__ ChannelWalk(const Walk& walk, const Walker& walker) : TileCursor(walk, walker) {}

  __device__ void run(Walker& walker) {
    while (has_rows(walker)) {
      const int steps = min(kStripRows, tile_.end_row - row_);
      const int first = row_ + tile_.diagonal + resume_at_;
      if (first < tile_.end_column) walk_strip(first, steps);
      resume_at_ += static_cast<int>(kWarpSize);
      if (resume_at_ < kTileDiagonals) continue;
      resume_at_ = 0;
      row_ += steps;
    }
  }

 private:
  // `first` is the column of lane 0 in the first row.
  __device__ void walk_strip(int first, int steps) {
    const int column = first + static_cast<int>(lane());
    double scores[kStripRows];
#pragma unroll
    for (int step = 0; step < kStripRows; ++step) {
      scores[step] =
          __ldg(matrix_.rows.bases + row_ + step) + __ldg(matrix_.columns.bases + column + step);
    }
    double* kept = walk_.covariances + size_t{blockIdx.x} * matrix_.channels * kTileDiagonals +
                   resume_at_ + lane();
    for (uint32_t channel = 0; channel < matrix_.channels; ++channel, kept += kTileDiagonals) {
      const Matrix& matrix = walk_.matrices[channel];
      const bool has_restarts = matrix.has_restarts(tile_, row_, row_ + steps);
      double covariance = *kept;
#pragma unroll
      for (int step = 0; step < kStripRows; ++step) {
        if (step >= steps) continue;
        if (has_restarts)
          covariance = restart_lanes(matrix, tile_, row_ + step, first + step, covariance);
        const auto own = row_terms<kScale>(matrix, tile_, row_ + step);
        const auto other = terms_of<kScale>(matrix.columns, column + step);
        covariance = advance(covariance, own, other);
        scores[step] = add_score<kScale>(scores[step], covariance, own, other);
      }
      *kept = covariance;
    }
#pragma unroll
    for (int step = 0; step < kStripRows; ++step) {
      if (step < steps) offer(row_ + step, column + step, __double2hiint(scores[step]));
    }
    __syncwarp();
  }

  __device__ void offer(int row, int column, int rank) const {
    const int first_allowed = matrix_.is_symmetric() ? __ldg(matrix_.first_allowed + row) : 0;
    if (column < first_allowed || column >= tile_.end_column) return;
    const auto lower = [&](int window, int nearest) {
      const Key key = key_of(rank, nearest);
      if (key < read_key(walk_.keys + window) && !matrix_.columns.bars(nearest))
        lower_key(walk_.keys + window, key);
    };
    lower(row, column);
    if (matrix_.is_symmetric()) lower(column, row);
  }
};

template <Scale kScale>
__global__ void __launch_bounds__(kWarpSize)
    channel_walk_kernel(const __grid_constant__ Walk walk) {
  Walker& walker = walk.walkers[blockIdx.x];
  ChannelWalk<kScale>(walk, walker).run(walker);
}

template <Scale kScale>
__global__ void __launch_bounds__(kWarpSize, kScale == Scale::kZscore ? 12 : 8)
    walk_kernel(const __grid_constant__ Walk walk) {
  __shared__ Chunk<kScale> chunk;
  Walker& walker = walk.walkers[blockIdx.x];
  TileWalk<kScale>(walk, walker, chunk).run(walker);
}

auto walk_kernel_for(Scale scale, size_t channels) {
  if (channels > 1)
    return scale == Scale::kZscore ? channel_walk_kernel<Scale::kZscore>
                                   : channel_walk_kernel<Scale::kNone>;
  return scale == Scale::kZscore ? walk_kernel<Scale::kZscore> : walk_kernel<Scale::kNone>;
}

__global__ void clear_kernel(Key* keys, size_t count) {
  if (global_thread() < count) keys[global_thread()] = kNoKey;
}

__global__ void measure_kernel(const __grid_constant__ Walk walk, Scale scale, size_t begin,
                               size_t end, Nearest* nearest) {
  const size_t row = begin + global_thread() / kWarpSize;
  if (row >= end) return;
  const auto column = static_cast<uint32_t>(walk.keys[row]);
  double square = 0;
  for (uint32_t channel = 0; column != kNoCode && channel < walk.matrix.channels; ++channel) {
    const Matrix& matrix = walk.matrices[channel];
    square += sum_pair<true>(matrix, row, matrix.rows.distance_frame(row, scale), column,
                             matrix.columns.distance_frame(column, scale));
  }
  if (lane() == 0) nearest[row] = {square, column};
}

}  // namespace

size_t most_walkers(Call& call, Scale scale, size_t channels) {
  return resident_grid(call, walk_kernel_for(scale, channels), SIZE_MAX, kWarpSize).blocks.x;
}

void clear_keys(Call& call, const Walk& walk) {
  const size_t count = walk.matrix.rows.count;
  launch(call, clear_kernel, grid_for(count), walk.keys, count);
}

void walk_tiles(Call& call, const Walk& walk, Scale scale, size_t walkers) {
  launch(call, walk_kernel_for(scale, walk.matrix.channels),
         grid_for(walkers * kWarpSize, kWarpSize), walk);
}

void measure_nearest(Call& call, const Walk& walk, Scale scale, size_t begin, size_t end,
                     Nearest* nearest) {
  launch(call, measure_kernel, grid_for((end - begin) * kWarpSize), walk, scale, begin, end,
         nearest);
}

}  // namespace pgp::gpu::series
