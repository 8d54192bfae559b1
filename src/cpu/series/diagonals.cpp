// Walks down a tile of the matrix. Each lane of a vector has a diagonal of its own.
#include <atomic>

#include "cpu/dispatch.h"
#include "cpu/match/targets.h"
#include "cpu/series/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/series/diagonals.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/series/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::series::HWY_NAMESPACE {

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

HWY_INLINE Key read_key(Key& key) { return std::atomic_ref(key).load(std::memory_order_relaxed); }

HWY_INLINE void lower_key(Key& key, Key found) {
  const std::atomic_ref shared(key);
  Key known = shared.load(std::memory_order_relaxed);
  while (found < known && !shared.compare_exchange_weak(known, found, std::memory_order_relaxed)) {
  }
}

template <Scale kScale>
class TileWalk {
 public:
  TileWalk(Call& call, const Matrix& matrix, const Tile& tile, Key* keys)
      : call_(call), matrix_(matrix), tile_(tile), keys_(keys) {}

  void walk_chunk(int32_t begin, int32_t end) {
    const int32_t first = begin + tile_.diagonal;
    const int32_t last =
        matrix_.is_symmetric() ? matrix_.clamped(end + tile_.diagonal + kTileDiagonals) : first;
    for (int32_t i = first; i < last; ++i) column_keys_[i - first] = read_key(keys_[i]);
    std::fill(column_keys_.begin() + (last - first), column_keys_.end(), 0);

    const bool has_restarts = matrix_.has_restarts(tile_, begin, end);
    bool has_new_keys = false;
    for (int32_t row = begin; row < end; ++row) {
      if (has_restarts) restart(row);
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

  void restart(int32_t row) {
    matrix_.for_each_restart(tile_, row, [&](int32_t column) HWY_ATTR {
      if (matrix_.length > 4096) call_.check();
      covariances_[column - row - tile_.diagonal] = sum_pair<false>(
          matrix_, row, matrix_.rows.frames[row], column, matrix_.columns.frames[column]);
    });
  }

  HWY_INLINE Terms<kScale, Vector> row_terms(int32_t row) const {
    Terms<kScale, Vector> terms;
    for (size_t i = 0; i < terms.size(); ++i) terms[i] = broadcast(matrix_.rows.terms[i][row]);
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

  // Moves each covariance down to `row`. Returns a bit for each part that may have a new key.
  HWY_INLINE uint32_t step(int32_t row, const Key* column_keys) {
    // A copy stays in registers, since no store can change it.
    const WindowsView columns = matrix_.columns;
    const int64_t first = row + tile_.diagonal;
    const Terms<kScale, Vector> own = row_terms(row);
    const Vector row_key = broadcast(std::bit_cast<double>(read_key(keys_[row])));
    uint32_t parts = 0;
    for (int64_t part = 0; part < kTileDiagonals / kPart; ++part) {
      auto passes = hn::FirstN(Doubles(), 0);
#pragma GCC unroll 8
      for (size_t done = 0; done < kPart; done += kLanes) {
        const int64_t i = part * kPart + static_cast<int64_t>(done);
        const Terms<kScale, Vector> other = column_terms(columns, first + i);
        const Vector covariance = advance(load(&covariances_[i]), own, other);
        store(covariance, &covariances_[i]);
        const Vector key = larger(row_key, hn::BitCast(Doubles(), load_keys(column_keys + i)));
        passes = hn::Or(passes, hn::Le(upper_half(score_of<kScale>(covariance, own, other)), key));
      }
      parts |= (hn::AllFalse(Doubles(), passes) ? 0U : 1U) << part;
    }
    return parts;
  }

  static HWY_INLINE hn::Vec<Integers> load_keys(const Key* keys) {
    return hn::LoadU(Integers(), reinterpret_cast<const int64_t*>(keys));
  }

  void offer(int32_t row, uint32_t parts, Key* column_keys) {
    const Integers tag;
    const WindowsView columns = matrix_.columns;
    const int64_t first = row + tile_.diagonal;
    const Terms<kScale, Vector> own = row_terms(row);
    const auto overlapping =
        hn::Set(tag, matrix_.is_symmetric() ? matrix_.first_allowed[row] - 1 : -1);
    const auto none = hn::Set(tag, kNoKey);
    const auto lanes = hn::Iota(tag, 0);
    auto best = none;
    for (; parts != 0; parts &= parts - 1) {
      const int64_t begin = std::countr_zero(parts) * kPart;
      for (int64_t i = begin; i < begin + kPart; i += kLanes) {
        const Vector score =
            score_of<kScale>(load(&covariances_[i]), own, column_terms(columns, first + i));
        const auto column = lanes + hn::Set(tag, first + i);
        const auto is_allowed =
            hn::And(hn::Gt(column, overlapping), hn::Lt(column, hn::Set(tag, columns.count)));
        const auto rank = hn::IfThenElse(
            is_allowed, hn::Max(hn::BitCast(tag, upper_half(score)), hn::Zero(tag)), none);
        best = hn::Min(best, hn::Or(rank, hn::IfThenElseZero(is_allowed, column)));
        hn::StoreU(hn::Min(load_keys(column_keys + i), hn::Or(rank, hn::Set(tag, row))), tag,
                   reinterpret_cast<int64_t*>(column_keys + i));
      }
    }
    lower_key(keys_[row], hn::GetLane(hn::MinOfLanes(tag, best)));
  }

  Call& call_;
  const Matrix& matrix_;
  Tile tile_;
  Key* keys_;
  alignas(64) std::array<double, kTileDiagonals> covariances_{};
  // The keys from the chunk's first column on; 0 where none is wanted.
  std::array<Key, kChunkRows + kTileDiagonals> column_keys_;
};

template <Scale kScale>
void walk_chunks(Call& call, const Matrix& matrix, const Tile& tile, Key* keys) {
  TileWalk<kScale> walk(call, matrix, tile, keys);
  for (int32_t row = tile.first_row; row < tile.end_row; row += kChunkRows) {
    call.check();
    walk.walk_chunk(row, std::min(row + kChunkRows, tile.end_row));
  }
}

void walk_here(Call& call, const Matrix& matrix, Scale scale, const Tile& tile, Key* keys) {
  if (scale == Scale::kZscore) return walk_chunks<Scale::kZscore>(call, matrix, tile, keys);
  walk_chunks<Scale::kNone>(call, matrix, tile, keys);
}

double measure_here(const Matrix& matrix, Scale scale, uint32_t row, uint32_t column) {
  return sum_pair<true>(matrix, row, matrix.rows.distance_frame(row, scale), column,
                        matrix.columns.distance_frame(column, scale));
}

}  // namespace pgp::cpu::series::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::series {

void walk_tile(Call& call, const Matrix& matrix, Scale scale, const Tile& tile, Key* keys) {
  PGP_BEST_VERSION(walk_here)(call, matrix, scale, tile, keys);
}

double measure_pair(const Matrix& matrix, Scale scale, uint32_t row, uint32_t column) {
  return PGP_BEST_VERSION(measure_here)(matrix, scale, row, column);
}

}  // namespace pgp::cpu::series
#endif
