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
#include "cuda/common/warp.cuh"
#include "cuda/series/scalar_math.cuh"

namespace pgp::gpu::series {
namespace {

constexpr int kPerLane = kTileDiagonals / kWarpSize;
// Rows and their columns come to shared memory for so many steps at a time.
constexpr int kChunkRows = 64;
constexpr int kChunkColumns = kChunkRows + kTileDiagonals;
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
struct Chunk {
  Terms<kScale, double> rows[kChunkRows];
  Key row_keys[kChunkRows];
  int32_t first_allowed[kChunkRows];
  Terms<kScale, double> columns[spaced(kChunkColumns)];
  Key column_keys[spaced(kChunkColumns)];  // 0 where none is wanted
  double covariances[spaced(kTileDiagonals)];
};

template <Scale kScale>
class TileWalk {
 public:
  __device__ TileWalk(const Walk& walk, Chunk<kScale>& chunk, long long deadline)
      : walk_(walk), matrix_(walk.matrix), chunk_(chunk), deadline_(deadline) {}

  __device__ void run(Walker& walker) {
    tile_ = walker.tile;
    row_ = walker.row;
    next_restart_ = walker.next_restart;
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) covariances_[i] = walker.covariances[i * kWarpSize + lane()];
    while (!is_late()) {
      if (row_ < tile_.end_row) {
        walk_chunk();
      } else if (!take_tile()) {
        walker.tile = {};
        walker.row = walker.next_restart = 0;
        return;
      }
    }
    walker.tile = tile_;
    walker.row = row_;
    walker.next_restart = next_restart_;
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) walker.covariances[i * kWarpSize + lane()] = covariances_[i];
    if (lane() == 0) atomicAdd(&walk_.progress->pauses, 1);
  }

 private:
  using WindowTerms = Terms<kScale, double>;

  __device__ bool is_late() const { return __any_sync(kFullWarp, clock64() > deadline_); }

  __device__ bool take_tile() {
    unsigned long long number = 0;
    if (lane() == 0) number = atomicAdd(&walk_.progress->taken_tiles, 1);
    number = __shfl_sync(kFullWarp, number, 0);
    if (number >= matrix_.tiles()) return false;
    tile_ = matrix_.tile(number);
    row_ = tile_.first_row;
    return true;
  }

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

  static __device__ WindowTerms terms_of(const WindowsView& windows, int window) {
    WindowTerms terms;
#pragma unroll
    for (size_t i = 0; i < terms.size(); ++i) terms[i] = __ldg(windows.terms[i] + window);
    return terms;
  }

  __device__ void load_chunk() {
    __syncwarp();
#pragma unroll
    for (int done = 0; done < kChunkRows; done += kWarpSize) {
      const int i = done + lane();
      WindowTerms terms = terms_of(matrix_.rows, row_ + i);
      if (row_ + i == tile_.first_row) terms[kChange] = terms[kSwing] = 0;
      chunk_.rows[i] = terms;
      const int row = min(row_ + i, matrix_.rows.count - 1);
      chunk_.row_keys[i] = read_key(walk_.keys + row);
      chunk_.first_allowed[i] = matrix_.is_symmetric() ? __ldg(matrix_.first_allowed + row) : 0;
    }
#pragma unroll
    for (int done = 0; done < kChunkColumns; done += kWarpSize) {
      const int i = done + lane();
      const int column = row_ + tile_.diagonal + i;
      const bool has_key = matrix_.is_symmetric() && column < matrix_.columns.count;
      chunk_.columns[spaced(i)] = terms_of(matrix_.columns, column);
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
      if (is_own && column < matrix_.columns.count) lower_key(walk_.keys + column, key);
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
      if (has_paused || column < next_restart_) return;
      next_restart_ = column;
      has_paused = is_late();
      if (has_paused) return;
      const double sum = sum_pair<false>(matrix_, row, matrix_.rows.frames[row], column,
                                         matrix_.columns.frames[column]);
      if (lane() == 0) chunk_.covariances[spaced(column - row - tile_.diagonal)] = sum;
    });
    __syncwarp();
#pragma unroll
    for (int d = 0; d < kPerLane; ++d) covariances_[d] = own[d];
    if (!has_paused) next_restart_ = 0;
    return !has_paused;
  }

  // Each column belongs to one lane in a step, and the row to all.
  __device__ void offer(int step, const int (&ranks)[kPerLane], Key* column_keys, int turn) {
    const int row = row_ + step;
    const int first_column = row + tile_.diagonal + lane() * kPerLane;
    const int first_allowed = chunk_.first_allowed[step];
    Key best = kNoKey;
    __syncwarp();
#pragma unroll
    for (int d = 0; d < kPerLane; ++d) {
      const int column = first_column + d;
      const bool is_allowed = column >= first_allowed && column < matrix_.columns.count;
      // A branch here would have the loads of the keys wait for each other.
      const int rank = is_allowed ? ranks[d] : INT_MAX;
      best = min(best, key_of(rank, column));
      Key& key = column_keys[spaced(turn + d)];
      key = min(key, key_of(rank, row));
    }
    __syncwarp();
    if (!__any_sync(kFullWarp, best < chunk_.row_keys[step])) return;
    typename cub::WarpReduce<Key>::TempStorage empty;
    best = cub::WarpReduce<Key>(empty).Reduce(best, [](Key a, Key b) { return min(a, b); });
    if (lane() == 0) lower_key(walk_.keys + row, best);
  }

  const Walk& walk_;
  const Matrix& matrix_;
  Chunk<kScale>& chunk_;
  long long deadline_;
  Tile tile_;
  int row_;
  int next_restart_;
  double covariances_[kPerLane];
};

template <Scale kScale>
__global__ void __launch_bounds__(kWarpSize, kScale == Scale::kZscore ? 12 : 8)
    walk_kernel(const __grid_constant__ Walk walk) {
  __shared__ Chunk<kScale> chunk;
  TileWalk<kScale>(walk, chunk, clock64() + kCyclesPerLaunch).run(walk.walkers[blockIdx.x]);
}

auto walk_kernel_for(Scale scale) {
  return scale == Scale::kZscore ? walk_kernel<Scale::kZscore> : walk_kernel<Scale::kNone>;
}

__global__ void clear_kernel(Key* keys, size_t count) {
  if (global_thread() < count) keys[global_thread()] = kNoKey;
}

__global__ void measure_kernel(const __grid_constant__ Walk walk, Scale scale, size_t begin,
                               size_t end, Nearest* nearest) {
  const size_t row = begin + global_thread() / kWarpSize;
  if (row >= end) return;
  const Matrix& matrix = walk.matrix;
  const auto column = static_cast<uint32_t>(walk.keys[row]);
  double square = 0;
  if (column != kNoCode) {
    square = sum_pair<true>(matrix, row, matrix.rows.distance_frame(row, scale), column,
                            matrix.columns.distance_frame(column, scale));
  }
  if (lane() == 0) nearest[row] = {square, column};
}

}  // namespace

size_t most_walkers(Call& call, Scale scale) {
  return resident_grid(call, walk_kernel_for(scale), SIZE_MAX, kWarpSize).blocks.x;
}

void clear_keys(Call& call, const Walk& walk) {
  const size_t count = walk.matrix.rows.count;
  launch(call, clear_kernel, grid_for(count), walk.keys, count);
}

void walk_tiles(Call& call, const Walk& walk, Scale scale, size_t walkers) {
  launch(call, walk_kernel_for(scale), grid_for(walkers * kWarpSize, kWarpSize), walk);
}

void measure_nearest(Call& call, const Walk& walk, Scale scale, size_t begin, size_t end,
                     Nearest* nearest) {
  launch(call, measure_kernel, grid_for((end - begin) * kWarpSize), walk, scale, begin, end,
         nearest);
}

}  // namespace pgp::gpu::series
