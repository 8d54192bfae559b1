// Compares a pattern with windows. Each lane of a vector has a window of its own.
#include "cpu/dispatch.h"
#include "cpu/match/targets.h"
#include "cpu/series/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/series/scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/series/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::series::HWY_NAMESPACE {

constexpr size_t kVectors = 4;
static_assert(kBoundedAtOnce % (kVectors * kLanes) == 0 && kBoundedAtOnce <= SeriesSet::kPadding);

// Returns false as soon as all sums have passed the cutoff, or are NaN.
template <bool kWarps>
HWY_INLINE bool sum_windows(const ScanView& scan, size_t first, Vector cutoff,
                            std::array<Vector, kVectors>& sums) {
  constexpr size_t kPointsBetweenTests = 8;
  std::array<Frame<Vector>, kVectors> frames;
  for (size_t i = 0; i < kVectors; ++i) {
    const size_t at = first + i * kLanes;
    frames[i] = scan.factors == nullptr
                    ? Frame<Vector>{broadcast(0), broadcast(1), broadcast(0)}
                    : Frame<Vector>{load(scan.values + at), load(scan.factors + at),
                                    load(scan.shifts + at)};
    sums[i] = broadcast(0);
  }
  for (size_t done = 0; done < scan.length;) {
    for (const size_t end = std::min<size_t>(done + kPointsBetweenTests, scan.length); done < end;
         ++done) {
      const PatternPoint& point = scan.extremes_first[done];
      for (size_t i = 0; i < kVectors; ++i) {
        const Vector value =
            scaled(load(scan.values + first + point.offset + i * kLanes), frames[i]);
        sums[i] = add_square(
            sums[i], kWarps ? beyond_envelope(value, point) : value - broadcast(point.value));
      }
    }
    auto is_within = hn::Le(sums[0], cutoff);
    for (size_t i = 1; i < kVectors; ++i) is_within = hn::Or(is_within, hn::Le(sums[i], cutoff));
    if (hn::AllFalse(Doubles(), is_within)) return false;
  }
  return true;
}

void bound_here(Call& call, const ScanView& scan, size_t begin, size_t end, double cutoff,
                Buffer<Hit>& hits) {
  for (size_t first = begin; first < end; first += kVectors * kLanes) {
    if (scan.length > 4096) call.check();
    std::array<Vector, kVectors> sums;
    const bool has_hits = scan.band > 0 ? sum_windows<true>(scan, first, broadcast(cutoff), sums)
                                        : sum_windows<false>(scan, first, broadcast(cutoff), sums);
    if (!has_hits) continue;
    std::array<double, kVectors * kLanes> squares;
    for (size_t i = 0; i < kVectors; ++i) store(sums[i], &squares[i * kLanes]);
    for (size_t i = 0; i < squares.size(); ++i) {
      if (squares[i] <= cutoff) hits.push_back({squares[i], static_cast<Position>(first + i)});
    }
  }
}

// Fills the cells (i, j) of the band by antidiagonals, whose cells do not depend on each other.
// `paths` keeps the latest cell of each diagonal j - i. Every path crosses one of the last two
// antidiagonals, and has the lower bound of the window's later points still to add.
void warp_lanes(Call& call, const ScanView& scan, double cutoff, std::span<Hit> hits,
                double* scratch) {
  constexpr int64_t kStepsBetweenTests = 16;
  const int64_t last = scan.length - 1;
  const int64_t band = scan.band;
  std::array<int64_t, kLanes> positions;
  std::array<std::array<double, kLanes>, 4> lanes;
  for (size_t i = 0; i < kLanes; ++i) {
    const Hit& hit = hits[std::min(i, hits.size() - 1)];
    const Frame<double> frame = scan.frame(hit.position);
    positions[i] = hit.position;
    lanes[0][i] = frame.origin;
    lanes[1][i] = frame.factor;
    lanes[2][i] = frame.shift;
    lanes[3][i] = hit.square;
  }
  const auto firsts = hn::LoadU(hn::RebindToSigned<Doubles>(), positions.data());
  const Frame<Vector> frame{load(lanes[0].data()), load(lanes[1].data()), load(lanes[2].data())};
  Vector bound = load(lanes[3].data());
  Vector bound_passed = broadcast(0);

  double* window = scratch;
  double* paths = scratch + (scan.length + band + 1) * kLanes;
  std::fill(paths - (band + 1) * kLanes, paths + (band + 2) * kLanes, HUGE_VAL);
  store(broadcast(0), paths);
  int64_t scaled_points = 0;
  for (int64_t step = 0; step <= 2 * last; ++step) {
    for (; scaled_points <= std::min(last, (step + band) / 2); ++scaled_points) {
      const Vector value =
          scaled(hn::GatherIndex(Doubles(), scan.values + scaled_points, firsts), frame);
      store(value, window + scaled_points * kLanes);
      bound_passed = add_square(bound_passed, beyond_envelope(value, scan.points[scaled_points]));
    }
    const int64_t end = std::min({last, step, (step + band) / 2});
    for (int64_t j = std::max({int64_t{0}, step - last, (step - band + 1) / 2}); j <= end; ++j) {
      double* cell = paths + (2 * j - step) * static_cast<int64_t>(kLanes);
      const Vector difference = load(window + j * kLanes) - broadcast(scan.points[step - j].value);
      store(extend_path(load(cell), load(cell - kLanes), load(cell + kLanes), difference), cell);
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

void warp_here(Call& call, const ScanView& scan, double cutoff, std::span<Hit> hits,
               Buffer<double>& scratch) {
  scratch.resize((scan.length + 2 * size_t{scan.band} + 3) * kLanes);
  for (size_t done = 0; done < hits.size(); done += kLanes) {
    warp_lanes(call, scan, cutoff, hits.subspan(done, std::min(kLanes, hits.size() - done)),
               scratch.data());
  }
}

}  // namespace pgp::cpu::series::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pgp::cpu::series {

void bound_windows(Call& call, const ScanView& scan, size_t begin, size_t end, double cutoff,
                   Buffer<Hit>& hits) {
  PGP_BEST_VERSION(bound_here)(call, scan, begin, end, cutoff, hits);
}

void warp_windows(Call& call, const ScanView& scan, double cutoff, std::span<Hit> hits,
                  Buffer<double>& scratch) {
  PGP_BEST_VERSION(warp_here)(call, scan, cutoff, hits, scratch);
}

}  // namespace pgp::cpu::series
#endif
