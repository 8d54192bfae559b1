// The series functions on threads: the SIMD kernels, and the processor that runs them.
#include <atomic>

#include "core/exec/fresh_memory.h"
#include "core/exec/loops.h"
#include "core/series/series_processor.h"
#include "cpu/dispatch.h"
#include "cpu/families.h"
#include "cpu/match/targets.h"

#define HWY_TARGET_INCLUDE "cpu/series/cpu_series.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/match/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::series::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Doubles = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Doubles>;
inline constexpr size_t kLanes = hn::MaxLanes(Doubles());

using cpu::match::HWY_NAMESPACE::larger;
using cpu::match::HWY_NAMESPACE::multiply_add;
using cpu::match::HWY_NAMESPACE::splat;

HWY_INLINE Vector subtract_product(Vector c, Vector a, Vector b) { return hn::NegMulAdd(a, b, c); }
HWY_INLINE Vector smaller(Vector a, Vector b) { return hn::Min(a, b); }

HWY_INLINE Vector broadcast(double number) { return hn::Set(Doubles(), number); }
HWY_INLINE Vector load(const double* from) { return hn::LoadU(Doubles(), from); }
HWY_INLINE void store(Vector vector, double* to) { hn::StoreU(vector, Doubles(), to); }

#include "core/series/formulas-inl.h"

// Compares a pattern with windows. Each lane of a vector has a window of its own.

// So many vectors of successive windows are summed and abandoned together.
constexpr size_t kWindowVectors = 4;
static_assert(kWindowVectors * kLanes <= SeriesSet::kPadding);

// Adds the first channel to the sums. Returns false as soon as all have passed the cutoff, or are
// NaN.
template <bool kWarps>
HWY_INLINE bool sum_windows(const ScanView& scan, size_t first, Vector cutoff,
                            std::array<Vector, kWindowVectors>& sums) {
  constexpr size_t kPointsBetweenTests = 8;
  std::array<Frame<Vector>, kWindowVectors> frames;
  for (size_t i = 0; i < kWindowVectors; ++i) {
    const size_t at = first + i * kLanes;
    frames[i] = scan.factors == nullptr
                    ? Frame<Vector>{broadcast(0), broadcast(1), broadcast(0)}
                    : Frame<Vector>{load(scan.values + at), load(scan.factors + at),
                                    load(scan.shifts + at)};
  }
  for (size_t done = 0; done < scan.length;) {
    for (const size_t end = std::min<size_t>(done + kPointsBetweenTests, scan.length); done < end;
         ++done) {
      const PatternPoint& point = scan.extremes_first[done];
      for (size_t i = 0; i < kWindowVectors; ++i) {
        const Vector value =
            scaled(load(scan.values + first + point.offset + i * kLanes), frames[i]);
        sums[i] = add_square(
            sums[i], kWarps ? beyond_envelope(value, point) : value - broadcast(point.value));
      }
    }
    auto is_within = hn::Le(sums[0], cutoff);
    for (size_t i = 1; i < kWindowVectors; ++i)
      is_within = hn::Or(is_within, hn::Le(sums[i], cutoff));
    if (hn::AllFalse(Doubles(), is_within)) return false;
  }
  return true;
}

// See BoundWindows.
void bound_windows(Call& call, const ScanView& scan, size_t begin, size_t end, double cutoff,
                   Buffer<Hit>& hits) {
  const bool is_long = scan.length * scan.channels > 4096;
  for (size_t first = begin; first < end; first += kWindowVectors * kLanes) {
    if (is_long) call.check();
    std::array<Vector, kWindowVectors> sums;
    for (Vector& sum : sums) sum = broadcast(0);
    const auto add = [&](const ScanView& channel) HWY_ATTR __attribute__((always_inline)) {
      return scan.band > 0 ? sum_windows<true>(channel, first, broadcast(cutoff), sums)
                           : sum_windows<false>(channel, first, broadcast(cutoff), sums);
    };
    bool has_hits = add(scan);
    for (uint32_t channel = 1; has_hits && channel < scan.channels; ++channel)
      has_hits = add(scan.from_channel(channel));
    if (!has_hits) continue;
    std::array<double, kWindowVectors * kLanes> squares;
    for (size_t i = 0; i < kWindowVectors; ++i) store(sums[i], &squares[i * kLanes]);
    for (size_t i = 0; i < std::min(squares.size(), end - first); ++i) {
      if (squares[i] <= cutoff) hits.push_back({squares[i], static_cast<Position>(first + i)});
    }
  }
}

// Fills the cells (i, j) of the band by antidiagonals, whose cells do not depend on each other.
// `paths` keeps the latest cell of each diagonal j - i. Every path crosses one of the last two
// antidiagonals, and has the lower bound of the window's later points still to add.
template <bool kHasChannels>
void warp_lanes(Call& call, const ScanView& scan, double cutoff, std::span<Hit> hits,
                double* scratch) {
  constexpr int64_t kStepsBetweenTests = 16;
  const int64_t last = scan.length - 1;
  const int64_t band = scan.band;
  const uint32_t channels = kHasChannels ? scan.channels : 1;
  const PatternPoint* pattern = scan.points;
  std::array<int64_t, kLanes> positions;
  std::array<double, kLanes> bounds;
  for (size_t i = 0; i < kLanes; ++i) {
    const Hit& hit = hits[std::min(i, hits.size() - 1)];
    positions[i] = hit.position;
    bounds[i] = hit.square;
  }
  const auto firsts = hn::LoadU(hn::RebindToSigned<Doubles>(), positions.data());
  const auto gather = [&](const double* from)
                          HWY_ATTR { return hn::GatherIndex(Doubles(), from, firsts); };
  const auto frame_of = [&](const ScanView& channel) HWY_ATTR -> Frame<Vector> {
    if (channel.factors == nullptr) return {broadcast(0), broadcast(1), broadcast(0)};
    return {gather(channel.values), gather(channel.factors), gather(channel.shifts)};
  };
  const Frame<Vector> first_frame = frame_of(scan);
  const Vector bound = load(bounds.data());
  Vector bound_passed = broadcast(0);

  // The scaled points, each with its channels side by side.
  const auto window = [&](int64_t point, uint32_t channel) {
    return scratch + (point * channels + channel) * kLanes;
  };
  double* paths = window(scan.length, 0) + (band + 1) * kLanes;
  std::fill(paths - (band + 1) * kLanes, paths + (band + 2) * kLanes, HUGE_VAL);
  store(broadcast(0), paths);
  int64_t scaled_points = 0;
  for (int64_t step = 0; step <= 2 * last; ++step) {
    for (; scaled_points <= std::min(last, (step + band) / 2); ++scaled_points) {
      for (uint32_t channel = 0; channel < channels; ++channel) {
        const ScanView own = kHasChannels ? scan.from_channel(channel) : scan;
        const Vector value =
            scaled(gather(own.values + scaled_points), channel == 0 ? first_frame : frame_of(own));
        store(value, window(scaled_points, channel));
        bound_passed = add_square(bound_passed, beyond_envelope(value, own.points[scaled_points]));
      }
    }
    const int64_t end = std::min({last, step, (step + band) / 2});
    const int64_t begin = std::max({int64_t{0}, step - last, (step - band + 1) / 2});
    const double* values = window(begin, 0);
    double* cell = paths + (2 * begin - step) * static_cast<int64_t>(kLanes);
    for (int64_t i = step - begin; i >= step - end;
         --i, values += channels * kLanes, cell += 2 * kLanes) {
      const auto difference = [&](uint32_t channel) HWY_ATTR {
        return load(values + channel * kLanes) - broadcast(pattern[channel * (last + 1) + i].value);
      };
      Vector sum = extend_path(load(cell), load(cell - kLanes), load(cell + kLanes), difference(0));
      for (uint32_t channel = 1; channel < channels; ++channel)
        sum = add_square(sum, difference(channel));
      store(sum, cell);
    }
    if (step % kStepsBetweenTests != kStepsBetweenTests - 1) continue;
    call.check();
    Vector least = load(paths);
    for (int64_t i = 1; i <= band; ++i) {
      least = smaller(least, smaller(load(paths - i * kLanes), load(paths + i * kLanes)));
    }
    if (hn::AllFalse(Doubles(), hn::Le(least + (bound - bound_passed), broadcast(cutoff)))) {
      store(broadcast(HUGE_VAL), paths);
      break;
    }
  }
  for (size_t i = 0; i < hits.size(); ++i) hits[i].square = paths[i];
}

// Replaces each lower bound by the sum along the best warping path, or by infinity if that is
// beyond the cutoff.
void warp_windows(Call& call, const ScanView& scan, double cutoff, std::span<Hit> hits,
                  Buffer<double>& scratch) {
  scratch.resize((size_t{scan.length} * scan.channels + 2 * size_t{scan.band} + 3) * kLanes);
  const auto warp = scan.channels > 1 ? warp_lanes<true> : warp_lanes<false>;
  for (size_t done = 0; done < hits.size(); done += kLanes) {
    warp(call, scan, cutoff, hits.subspan(done, std::min(kLanes, hits.size() - done)),
         scratch.data());
  }
}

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
namespace {

class SeriesProcessor : public Processor {
 public:
  explicit SeriesProcessor(Call& call) : call_(call) {}

  Location location() const override { return Location::kHost; }

  std::optional<size_t> begin_scan(const Scan& scan) override {
    call_.note_kernel(scan.pattern.band > 0 ? "dtw" : "sliding");
    scan_ = &scan;
    return scan.positions();
  }

  Buffer<Hit> scan(const Round& round) override {
    const Scan& scan = *scan_;
    const Pattern& pattern = scan.pattern;
    const ScanView view = ScanView::of(scan.set, pattern, scan.zscores.get());
    Vector<Buffer<Hit>> found(call_.threads());
    call_.parallel_for(round.end_tile - round.first_tile, [&](size_t task, unsigned thread) {
      const size_t begin = round.order[round.first_tile + task] * kScanTile;
      bound_series_windows(call_, view, begin, std::min(begin + kScanTile, round.end), round.cutoff,
                           found[thread]);
    });
    Buffer<Hit> hits = join_buffers(call_, found);
    if (pattern.band == 0) return hits;

    constexpr size_t kWarpedAtOnce = 16;
    Vector<Buffer<double>> scratch(call_.threads());
    call_.parallel_ranges(
        hits.size(), kWarpedAtOnce, [&](size_t begin, size_t end, unsigned thread) {
          PGP_BEST_VERSION(warp_windows)
          (call_, view, round.cutoff, {&hits[begin], end - begin}, scratch[thread]);
        });
    return hits;
  }

  std::optional<Buffer<Nearest>> find_nearest(const Join& join) override {
    call_.note_kernel("diagonals");
    const Buffer<Matrix> matrices = join.matrices([](auto array) { return array.data(); });
    Buffer<Key> keys = filled_buffer(call_, join.rows.size(), kNoKey);
    call_.parallel_for(join.tiles(), [&](size_t number, unsigned /*thread*/) {
      const Tile tile = matrices[0].tile(number);
      if (tile.first_row >= tile.end_row) return;
      PGP_BEST_VERSION(walk_tile)(call_, matrices.data(), join.scale, tile, keys.data());
      call_.set_progress(join.share_before(number));
    });

    Buffer<Nearest> nearest(keys.size());
    touch_on_threads(call_, std::span(nearest));
    const size_t grain = ceil_div(1 << 18, join.length * matrices.size());
    call_.parallel_ranges(keys.size(), grain, [&](size_t begin, size_t end, unsigned /*thread*/) {
      for (size_t row = begin; row < end; ++row) {
        const auto column = static_cast<uint32_t>(keys[row]);
        nearest[row] = {column == kNoCode
                            ? 0
                            : PGP_BEST_VERSION(measure_pair)(matrices, join.scale, row, column),
                        column};
      }
    });
    return nearest;
  }

 private:
  Call& call_;
  const Scan* scan_ = nullptr;
};

}  // namespace

}  // namespace pgp::cpu::series

void pgp::cpu::bound_series_windows(Call& call, const series::ScanView& scan, size_t begin,
                                    size_t end, double cutoff, Buffer<series::Hit>& hits) {
  using namespace series;
  PGP_BEST_VERSION(bound_windows)(call, scan, begin, end, cutoff, hits);
}

std::unique_ptr<pgp::series::Processor> pgp::cpu::make_series_processor(Call& call) {
  return std::make_unique<series::SeriesProcessor>(call);
}
#endif
