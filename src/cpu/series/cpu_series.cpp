// The series processor on threads, and its kernels for matching. diagonals.cpp has the profile's.
#include "core/exec/loops.h"
#include "core/series/series_processor.h"
#include "cpu/dispatch.h"
#include "cpu/families.h"
#include "cpu/match/targets.h"
#include "cpu/series/diagonals.h"

#define HWY_TARGET_INCLUDE "cpu/series/cpu_series.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/series/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace pgp::cpu::series::HWY_NAMESPACE {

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
    return walk_diagonals(call_, join);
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
