#include "cpu/series/diagonals.h"

#include <atomic>

#include "core/exec/fresh_memory.h"
#include "core/exec/loops.h"
#include "core/series/series_processor.h"
#include "cpu/dispatch.h"
#include "cpu/families.h"
#include "cpu/match/targets.h"

#define HWY_TARGET_INCLUDE "cpu/series/diagonals.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/series/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::series::HWY_NAMESPACE {

// Walks down a tile of the matrix. Each lane of a vector has a diagonal of its own.

using Integers = hn::RebindToSigned<Doubles>;

// Keys are read from the shared array, and written back, for so many rows at a time.
constexpr int32_t kChunkRows = 128;
static_assert(kChunkRows + kTileDiagonals <= Windows::kPadding);
static_assert(kPartialSums <= SeriesSet::kPadding);

HWY_INLINE Frame<Vector> broadcast(const Frame<double>& frame) {
  return {broadcast(frame.origin), broadcast(frame.factor), broadcast(frame.shift)};
}

// The sum of the products of two scaled windows, or of their squared differences.
template <bool kSquares>
HWY_INLINE double sum_pair(const Matrix& matrix, uint32_t row, const Frame<double>& row_frame,
                           uint32_t column, const Frame<double>& column_frame) {
  constexpr size_t kVectors = kPartialSums / kLanes;
  const double* left = matrix.rows.values + matrix.rows.positions[row];
  const double* right = matrix.columns.values + matrix.columns.positions[column];
  const Frame<Vector> left_frame = broadcast(row_frame);
  const Frame<Vector> right_frame = broadcast(column_frame);
  const auto add = [&](Vector sum, size_t at) HWY_ATTR {
    const Vector a = scaled(load(left + at), left_frame);
    const Vector b = scaled(load(right + at), right_frame);
    return kSquares ? add_square(sum, a - b) : multiply_add(a, b, sum);
  };
  std::array<Vector, kVectors> sums;
  for (Vector& sum : sums) sum = broadcast(0);
  size_t done = 0;
  for (; done + kPartialSums <= matrix.length; done += kPartialSums) {
    for (size_t i = 0; i < kVectors; ++i) sums[i] = add(sums[i], done + i * kLanes);
  }
  for (size_t i = 0; i < kVectors; ++i, done += kLanes) {
    if (done >= matrix.length) continue;
    const auto is_inside = hn::FirstN(Doubles(), std::min(kLanes, matrix.length - done));
    sums[i] = hn::IfThenElse(is_inside, add(sums[i], done), sums[i]);
  }
  for (size_t half = kVectors / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) sums[i] = sums[i] + sums[i + half];
  }
  std::array<double, kLanes> lanes;
  store(sums[0], lanes.data());
  for (size_t half = kLanes / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

// The fresh sums of one channel in a chunk of a tile, for a vector of columns at a time. Among many
// short series most pairs need one, and a short window would leave sum_pair()'s lanes empty. Both
// add the same products in the same order.
class ShortSums {
 public:
  static bool pay(const Matrix& matrix, const Tile& tile, int32_t begin) {
    constexpr size_t kMostNumbers = 256;
    const uint32_t* before = matrix.columns.restarts_before;
    const uint32_t restarts = before[tile.clamped(begin + tile.diagonal + kColumns)] -
                              before[tile.clamped(begin + tile.diagonal)];
    return matrix.length <= kPartialSums &&
           size_t{matrix.length} * matrix.channels <= kMostNumbers &&
           size_t{restarts} * kLanes * 8 >= size_t{kColumns} * (matrix.length + 2);
  }

  // Keeps the scaled windows of the chunk's columns, point by point.
  void open(const Matrix& matrix, const Tile& tile, int32_t begin) {
    first_ = begin + tile.diagonal;
    points_.assign(size_t{matrix.length} * kColumns, 0);
    kinds_.assign(kColumns, kOutside);
    const uint32_t* before = matrix.columns.restarts_before;
    for (int32_t column = tile.clamped(first_); column < tile.clamped(first_ + kColumns);
         ++column) {
      const Window window = scaled_window(matrix.columns, column, matrix.length);
      for (size_t i = 0; i < matrix.length; ++i)
        points_[i * kColumns + (column - first_)] = window[i];
      kinds_[column - first_] = before[column] != before[column + 1] ? kRestart : kGoesOn;
    }
  }

  void restart(const Matrix& matrix, const Tile& tile, int32_t row, double* covariances) const {
    const Window own = scaled_window(matrix.rows, row, matrix.length);
    const Vector least_kind = broadcast(matrix.restarts_all(tile, row) ? kGoesOn : kRestart);
    const size_t offset = row + tile.diagonal - first_;
    std::array<double, kPartialSums * kLanes> sums;
    for (size_t column = 0; column < kTileDiagonals; column += kLanes) {
      for (size_t i = 0; i < matrix.length; ++i) {
        const Vector other = load(&points_[i * kColumns + offset + column]);
        store(multiply_add(broadcast(own[i]), other, broadcast(0)), &sums[i * kLanes]);
      }
      for (size_t count = matrix.length; count > 1;) {
        const size_t half = std::bit_floor(count - 1);
        for (size_t i = 0; i + half < count; ++i)
          store(load(&sums[i * kLanes]) + load(&sums[(i + half) * kLanes]), &sums[i * kLanes]);
        count = half;
      }
      const auto is_fresh = hn::Ge(load(&kinds_[offset + column]), least_kind);
      store(hn::IfThenElse(is_fresh, load(sums.data()), load(covariances + column)),
            covariances + column);
    }
  }

 private:
  using Window = std::array<double, kPartialSums>;

  static constexpr int32_t kColumns = kChunkRows + kTileDiagonals;
  // The kinds of column are numbers, which a vector can compare.
  static constexpr double kOutside = 0;
  static constexpr double kGoesOn = 1;
  static constexpr double kRestart = 2;

  static Window scaled_window(const WindowsView& windows, int32_t number, size_t length) {
    const double* values = windows.values + windows.positions[number];
    const Frame<Vector> frame = broadcast(windows.frames[number]);
    Window window;
    for (size_t i = 0; i < length; i += kLanes) store(scaled(load(values + i), frame), &window[i]);
    return window;
  }

  int32_t first_ = 0;
  Buffer<double> points_;
  Buffer<double> kinds_;
};

HWY_INLINE Key read_key(Key& key) { return std::atomic_ref(key).load(std::memory_order_relaxed); }

HWY_INLINE void lower_key(Key& key, Key found) {
  const std::atomic_ref shared(key);
  Key known = shared.load(std::memory_order_relaxed);
  while (found < known && !shared.compare_exchange_weak(known, found, std::memory_order_relaxed)) {
  }
}

// With several channels, a step adds up the scores of a row before it looks at them.
template <Scale kScale, bool kHasChannels>
class TileWalk {
 public:
  // `matrices` has one for each channel.
  TileWalk(Call& call, const Matrix* matrices, const Tile& tile, Key* keys)
      : call_(call), matrices_(matrices), matrix_(matrices[0]), tile_(tile), keys_(keys) {
    if (kHasChannels) more_covariances_.assign(size_t{matrix_.channels - 1} * kTileDiagonals, 0);
  }

  void walk_chunk(int32_t begin, int32_t end) {
    const int32_t first = begin + tile_.diagonal;
    const int32_t last =
        matrix_.is_symmetric() ? tile_.clamped(end + tile_.diagonal + kTileDiagonals) : first;
    for (int32_t i = first; i < last; ++i) column_keys_[i - first] = read_key(keys_[i]);
    std::fill(column_keys_.begin() + (last - first), column_keys_.end(), 0);

    short_sums_.resize(ShortSums::pay(matrix_, tile_, begin) ? matrix_.channels : 0);
    for (size_t i = 0; i < short_sums_.size(); ++i) short_sums_[i].open(matrices_[i], tile_, begin);
    const bool has_restarts = matrix_.has_restarts(tile_, begin, end);
    bool has_new_keys = false;
    for (int32_t row = begin; row < end; ++row) {
      if (has_restarts) restart(0, row, covariances_.data());
      if (kHasChannels) add_channels(row);
      Key* column_keys = &column_keys_[row - begin];
      if (const uint32_t parts = step(row, column_keys); parts != 0) {
        offer(row, parts, column_keys);
        has_new_keys = true;
      }
    }
    if (!has_new_keys) return;
    for (int32_t i = first; i < last; ++i) lower_key(keys_[i], column_keys_[i - first]);
  }

 private:
  // A row is tested for new keys in parts of so many columns.
  static constexpr int32_t kPart = 32;

  void restart(size_t channel, int32_t row, double* covariances) {
    const Matrix& matrix = matrices_[channel];
    if (!short_sums_.empty()) return short_sums_[channel].restart(matrix, tile_, row, covariances);
    matrix.for_each_restart(tile_, row, [&](int32_t column) HWY_ATTR {
      if (kHasChannels || matrix.length > 4096) call_.check();
      covariances[column - row - tile_.diagonal] = sum_pair<false>(
          matrix, row, matrix.rows.frames[row], column, matrix.columns.frames[column]);
    });
  }

  // Moves the covariances of each channel down to `row`, and sets its scores.
  void add_channels(int32_t row) {
    const int64_t first = row + tile_.diagonal;
    const Vector base = broadcast(matrix_.rows.bases[row]);
    const double* bases = matrix_.columns.bases + first;
    for (size_t i = 0; i < kTileDiagonals; i += kLanes) store(base + load(bases + i), &scores_[i]);
    for (size_t channel = 0; channel < matrix_.channels; ++channel) {
      const Matrix& matrix = matrices_[channel];
      double* covariances =
          channel == 0 ? covariances_.data() : &more_covariances_[(channel - 1) * kTileDiagonals];
      if (channel > 0) restart(channel, row, covariances);
      const WindowsView columns = matrix.columns;
      const Terms<kScale, Vector> own = row_terms(matrix, row);
#pragma GCC unroll 4
      for (int64_t i = 0; i < kTileDiagonals; i += kLanes) {
        const Terms<kScale, Vector> other = column_terms(columns, first + i);
        const Vector covariance = advance(load(covariances + i), own, other);
        store(covariance, covariances + i);
        store(add_score<kScale>(load(&scores_[i]), covariance, own, other), &scores_[i]);
      }
    }
  }

  HWY_INLINE Terms<kScale, Vector> row_terms(const Matrix& matrix, int32_t row) const {
    Terms<kScale, Vector> terms;
    for (size_t i = 0; i < terms.size(); ++i) terms[i] = broadcast(matrix.rows.terms[i][row]);
    if (row == tile_.first_row) terms[kChange] = terms[kSwing] = broadcast(0);
    return terms;
  }

  static HWY_INLINE Terms<kScale, Vector> column_terms(const WindowsView& columns, int64_t first) {
    Terms<kScale, Vector> terms;
    for (size_t i = 0; i < terms.size(); ++i) terms[i] = load(columns.terms[i] + first);
    return terms;
  }

  static HWY_INLINE Vector upper_half(Vector score) {
    return hn::And(score, broadcast(std::bit_cast<double>(~Key{0} << 32)));
  }

  // Moves the covariances of a single channel down to `row`. Returns a bit for each part that may
  // have a new key.
  HWY_INLINE uint32_t step(int32_t row, const Key* column_keys) {
    // A copy stays in registers, since no store can change it.
    const WindowsView columns = matrix_.columns;
    const int64_t first = row + tile_.diagonal;
    const Terms<kScale, Vector> own = row_terms(matrix_, row);
    const Vector row_key = broadcast(std::bit_cast<double>(read_key(keys_[row])));
    uint32_t parts = 0;
    for (int64_t part = 0; part < kTileDiagonals / kPart; ++part) {
      auto passes = hn::FirstN(Doubles(), 0);
#pragma GCC unroll 8
      for (size_t done = 0; done < kPart; done += kLanes) {
        const int64_t i = part * kPart + static_cast<int64_t>(done);
        Vector score;
        if constexpr (kHasChannels) {
          score = load(&scores_[i]);
        } else {
          const Terms<kScale, Vector> other = column_terms(columns, first + i);
          const Vector covariance = advance(load(&covariances_[i]), own, other);
          store(covariance, &covariances_[i]);
          score = score_of<kScale>(covariance, own, other);
        }
        const Vector key = larger(row_key, hn::BitCast(Doubles(), load_keys(column_keys + i)));
        passes = hn::Or(passes, hn::Le(upper_half(score), key));
      }
      parts |= (hn::AllFalse(Doubles(), passes) ? 0U : 1U) << part;
    }
    return parts;
  }

  static HWY_INLINE hn::Vec<Integers> load_keys(const Key* keys) {
    return hn::LoadU(Integers(), reinterpret_cast<const int64_t*>(keys));
  }

  static HWY_INLINE hn::Mask<Integers> are_unbarred(const uint8_t* is_barred) {
    const auto bytes = hn::LoadU(hn::Rebind<uint8_t, Doubles>(), is_barred);
    const auto words =
        hn::PromoteTo(Integers(), hn::PromoteTo(hn::Rebind<int32_t, Doubles>(), bytes));
    return hn::Eq(words, hn::Zero(Integers()));
  }

  void offer(int32_t row, uint32_t parts, Key* column_keys) {
    const Integers tag;
    const WindowsView columns = matrix_.columns;
    const int64_t first = row + tile_.diagonal;
    const Terms<kScale, Vector> own = row_terms(matrix_, row);
    const bool is_row_barred = matrix_.rows.bars(row);
    const auto overlapping =
        hn::Set(tag, matrix_.is_symmetric() ? matrix_.first_allowed[row] - 1 : -1);
    const auto none = hn::Set(tag, kNoKey);
    const auto lanes = hn::Iota(tag, 0);
    auto best = none;
    for (; parts != 0; parts &= parts - 1) {
      const int64_t begin = std::countr_zero(parts) * kPart;
      for (int64_t i = begin; i < begin + kPart; i += kLanes) {
        const Vector score = kHasChannels ? load(&scores_[i])
                                          : score_of<kScale>(load(&covariances_[i]), own,
                                                             column_terms(columns, first + i));
        const auto column = lanes + hn::Set(tag, first + i);
        const auto is_allowed =
            hn::And(hn::Gt(column, overlapping), hn::Lt(column, hn::Set(tag, tile_.end_column)));
        const auto rank = hn::IfThenElse(
            is_allowed, hn::Max(hn::BitCast(tag, upper_half(score)), hn::Zero(tag)), none);
        auto key = hn::Or(rank, hn::IfThenElseZero(is_allowed, column));
        if (columns.is_barred != nullptr)
          key = hn::IfThenElse(are_unbarred(columns.is_barred + first + i), key, none);
        best = hn::Min(best, key);
        if (is_row_barred) continue;
        hn::StoreU(hn::Min(load_keys(column_keys + i), hn::Or(rank, hn::Set(tag, row))), tag,
                   reinterpret_cast<int64_t*>(column_keys + i));
      }
    }
    lower_key(keys_[row], hn::GetLane(hn::MinOfLanes(tag, best)));
  }

  Call& call_;
  const Matrix* matrices_;
  const Matrix& matrix_;  // of the first channel
  Tile tile_;
  Key* keys_;
  alignas(64) std::array<double, kTileDiagonals> covariances_{};
  Buffer<double> more_covariances_;    // of the other channels
  pgp::Vector<ShortSums> short_sums_;  // by channel, where they pay
  alignas(64) std::array<double, kTileDiagonals> scores_;
  // The keys from the chunk's first column on; 0 where none is wanted.
  std::array<Key, kChunkRows + kTileDiagonals> column_keys_;
};

template <Scale kScale, bool kHasChannels>
void walk_chunks(Call& call, const Matrix* matrices, const Tile& tile, Key* keys) {
  TileWalk<kScale, kHasChannels> walk(call, matrices, tile, keys);
  for (int32_t row = tile.first_row; row < tile.end_row; row += kChunkRows) {
    call.check();
    walk.walk_chunk(row, std::min(row + kChunkRows, tile.end_row));
  }
}

// Lowers the keys of the tile's rows, and in a symmetric matrix those of its columns. Other threads
// may do the same at once.
void walk_tile(Call& call, const Matrix* matrices, Scale scale, const Tile& tile, Key* keys) {
  const bool has_channels = matrices[0].channels > 1;
  const auto walk =
      scale == Scale::kZscore
          ? (has_channels ? walk_chunks<Scale::kZscore, true> : walk_chunks<Scale::kZscore, false>)
          : (has_channels ? walk_chunks<Scale::kNone, true> : walk_chunks<Scale::kNone, false>);
  walk(call, matrices, tile, keys);
}

// The sum of the squared differences of a pair.
double measure_pair(std::span<const Matrix> matrices, Scale scale, uint32_t row, uint32_t column) {
  double square = 0;
  for (const Matrix& matrix : matrices) {
    square += sum_pair<true>(matrix, row, matrix.rows.distance_frame(row, scale), column,
                             matrix.columns.distance_frame(column, scale));
  }
  return square;
}

}  // namespace pgp::cpu::series::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::series {

Buffer<Nearest> walk_diagonals(Call& call, const Join& join) {
  call.note_kernel("diagonals");
  const Buffer<Matrix> matrices = join.matrices([](auto array) { return array.data(); });
  Buffer<Key> keys = filled_buffer(call, join.rows.size(), kNoKey);
  call.parallel_for(join.tiles(), [&](size_t number, unsigned /*thread*/) {
    const Tile tile = matrices[0].tile(number);
    if (tile.first_row >= tile.end_row) return;
    PGP_BEST_VERSION(walk_tile)(call, matrices.data(), join.scale, tile, keys.data());
    call.set_progress(join.share_before(number));
  });

  Buffer<Nearest> nearest(keys.size());
  touch_on_threads(call, std::span(nearest));
  const size_t grain = ceil_div(1 << 18, join.length * matrices.size());
  call.parallel_ranges(keys.size(), grain, [&](size_t begin, size_t end, unsigned /*thread*/) {
    for (size_t row = begin; row < end; ++row) {
      const auto column = static_cast<uint32_t>(keys[row]);
      nearest[row] = {
          column == kNoCode ? 0 : PGP_BEST_VERSION(measure_pair)(matrices, join.scale, row, column),
          column};
    }
  });
  return nearest;
}

}  // namespace pgp::cpu::series
#endif
