// Compares a pattern with windows: first each thread with a few, and under warping then each warp
// with one of those that are left.
#include <cmath>

#include "cuda/common/warp.cuh"
#include "cuda/series/scalar_math.cuh"

namespace pgp::gpu::series {
namespace {

// A thread's windows share each load of a pattern's point.
constexpr unsigned kWindowsPerThread = 4;
constexpr unsigned kScanThreads = kScanTile / kWindowsPerThread;
constexpr unsigned kWarpingThreads = 128;

// Adds the first channel to the sums of the thread's windows. Returns false as soon as all sums of
// the warp have passed the cutoff, or are NaN.
template <bool kWarps>
__device__ __forceinline__ bool sum_windows(const ScanView& scan, Position first, double cutoff,
                                            double (&sums)[kWindowsPerThread]) {
  constexpr uint32_t kPointsBetweenTests = 8;
  const double* windows[kWindowsPerThread];
  Frame<double> frames[kWindowsPerThread];
#pragma unroll
  for (unsigned i = 0; i < kWindowsPerThread; ++i) {
    const Position read = min(first + i * kWarpSize, scan.positions - 1);
    windows[i] = scan.values + read;
    frames[i] = scan.frame(read);
  }
  const auto add_point = [&](uint32_t index) {
    const PatternPoint point = scan.extremes_first[index];
#pragma unroll
    for (unsigned i = 0; i < kWindowsPerThread; ++i) {
      const double value = scaled(windows[i][point.offset], frames[i]);
      sums[i] = add_square(sums[i], kWarps ? beyond_envelope(value, point) : value - point.value);
    }
  };
  uint32_t done = 0;
  for (; done + kPointsBetweenTests <= scan.length; done += kPointsBetweenTests) {
#pragma unroll
    for (uint32_t i = 0; i < kPointsBetweenTests; ++i) add_point(done + i);
    bool is_within = false;
#pragma unroll
    for (const double sum : sums) is_within |= sum <= cutoff;
    if (!__any_sync(kFullWarp, is_within)) return false;
  }
  for (; done < scan.length; ++done) add_point(done);
  return true;
}

template <bool kWarps>
__global__ void __launch_bounds__(kScanThreads)
    bound_kernel(ScanView scan, Round round, Hit* hits, uint32_t* count) {
  const Position first = round.order[round.first_tile + blockIdx.x] * kScanTile +
                         (threadIdx.x - lane()) * kWindowsPerThread + lane();
  double sums[kWindowsPerThread];
#pragma unroll
  for (unsigned i = 0; i < kWindowsPerThread; ++i)
    sums[i] = first + i * kWarpSize < scan.positions ? 0 : nan("");
  for (uint32_t channel = 0; channel < scan.channels; ++channel) {
    if (!sum_windows<kWarps>(scan.from_channel(channel), first, round.cutoff, sums)) return;
  }
#pragma unroll
  for (unsigned i = 0; i < kWindowsPerThread; ++i) {
    if (sums[i] <= round.cutoff) hits[atomicAdd(count, 1)] = {sums[i], first + i * kWarpSize};
  }
}

// Fills the cells (i, j) of the band by antidiagonals, whose cells do not depend on each other. A
// lane keeps the latest cells of kPairs pairs of diagonals j - i, an even one and the odd one after
// it. Cells outside the matrix need no care: those before it stay infinite, and those after it lead
// nowhere. Only the first channel's values stay in registers.
template <int kPairs, bool kHasChannels>
__global__ void __launch_bounds__(kWarpingThreads)
    warp_kernel(ScanView scan, double cutoff, Hit* hits, size_t count) {
  constexpr int kStepsBetweenTests = 16;
  const size_t own = global_thread() / kWarpSize;
  if (own >= count) return;
  const Hit hit = hits[own];
  const Frame<double> frame = scan.frame(hit.position);
  const int last = static_cast<int>(scan.length) - 1;
  const int band = static_cast<int>(scan.band);
  const auto window_at = [&](int j) {
    return scaled(scan.values[hit.position + max(0, min(j, last))], frame);
  };
  const auto pattern_at = [&](int i) { return scan.points[max(0, min(i, last))].value; };

  // Adds to `sum` the square of term(a channel's pattern, its window's point j) for each channel
  // after the first.
  const auto add_channels = [&](double sum, int j, const auto& term) {
    for (uint32_t channel = 1; kHasChannels && channel < scan.channels; ++channel) {
      const ScanView view = scan.from_channel(channel);
      const double value =
          scaled(view.values[hit.position + max(0, min(j, last))], view.frame(hit.position));
      sum = add_square(sum, term(view.points, value));
    }
    return sum;
  };
  const auto finish_cell = [&](double sum, int i, int j) {
    return add_channels(sum, j, [&](const PatternPoint* points, double value) {
      return value - points[max(0, min(i, last))].value;
    });
  };

  // At step s, pair p has the cells (s - p, s + p) and (s - p, s + p + 1).
  const int first_pair = static_cast<int>(lane()) * kPairs - (band + 1) / 2;
  double even[kPairs];
  double odd[kPairs];
  double pattern[kPairs];
  double window[kPairs + 1];
  window[0] = window_at(first_pair);
#pragma unroll
  for (int p = 0; p < kPairs; ++p) {
    even[p] = first_pair + p == 0 ? 0 : HUGE_VAL;
    odd[p] = HUGE_VAL;
    pattern[p] = pattern_at(-first_pair - p);
    window[p + 1] = window_at(first_pair + p + 1);
  }

  double bound_left = hit.square;
  int bounded_points = 0;
  for (int step = 0; step <= last; ++step) {
    const double next_pattern = pattern_at(step + 1 - first_pair);
    const double next_window = window_at(step + 1 + first_pair + kPairs);

    double before = __shfl_up_sync(kFullWarp, odd[kPairs - 1], 1);
    if (lane() == 0) before = HUGE_VAL;
#pragma unroll
    for (int p = 0; p < kPairs; ++p) {
      const double sum =
          extend_path(even[p], odd[p], p > 0 ? odd[p - 1] : before, window[p] - pattern[p]);
      if (abs(2 * (first_pair + p)) <= band)
        even[p] = finish_cell(sum, step - first_pair - p, step + first_pair + p);
    }
    double after = __shfl_down_sync(kFullWarp, even[0], 1);
    if (lane() == kWarpSize - 1) after = HUGE_VAL;
#pragma unroll
    for (int p = 0; p < kPairs; ++p) {
      const double sum = extend_path(odd[p], even[p], p + 1 < kPairs ? even[p + 1] : after,
                                     window[p + 1] - pattern[p]);
      if (abs(2 * (first_pair + p) + 1) <= band)
        odd[p] = finish_cell(sum, step - first_pair - p, step + first_pair + p + 1);
    }

#pragma unroll
    for (int p = kPairs - 1; p > 0; --p) pattern[p] = pattern[p - 1];
#pragma unroll
    for (int p = 0; p < kPairs; ++p) window[p] = window[p + 1];
    pattern[0] = next_pattern;
    window[kPairs] = next_window;

    // Every path crosses one of the last two antidiagonals, and has the lower bound of the window's
    // later points still to add.
    if (step % kStepsBetweenTests != kStepsBetweenTests - 1) continue;
    const int reached = min(last, step + (band + 1) / 2);
    double passed = 0;
    for (int j = bounded_points + static_cast<int>(lane()); j <= reached; j += kWarpSize) {
      passed = add_square(passed, beyond_envelope(window_at(j), scan.points[j]));
      passed = add_channels(passed, j, [&](const PatternPoint* points, double value) {
        return beyond_envelope(value, points[j]);
      });
    }
    bounded_points = reached + 1;
    bound_left -= warp_sum_for_all(passed);
    double least = HUGE_VAL;
#pragma unroll
    for (int p = 0; p < kPairs; ++p) least = smaller(least, smaller(even[p], odd[p]));
    if (__all_sync(kFullWarp, least + bound_left > cutoff)) {
      if (lane() == 0) hits[own].square = HUGE_VAL;
      return;
    }
  }
#pragma unroll
  for (int p = 0; p < kPairs; ++p) {
    if (first_pair + p == 0) hits[own].square = even[p];
  }
}

template <bool kHasChannels>
auto warp_kernel_for(uint32_t band) {
  constexpr std::array kKernels{warp_kernel<1, kHasChannels>, warp_kernel<2, kHasChannels>,
                                warp_kernel<4, kHasChannels>, warp_kernel<8, kHasChannels>,
                                warp_kernel<16, kHasChannels>};
  static_assert(kWidestBand + 1 == 16 * kWarpSize);
  return kKernels[std::bit_width(band / kWarpSize)];
}

}  // namespace

void bound_windows(Call& call, const ScanView& scan, const Round& round, Hit* hits,
                   uint32_t* count) {
  const Grid grid{dim3(static_cast<unsigned>(round.end_tile - round.first_tile)),
                  dim3(kScanThreads)};
  launch(call, scan.band > 0 ? bound_kernel<true> : bound_kernel<false>, grid, scan, round, hits,
         count);
}

void warp_windows(Call& call, const ScanView& scan, double cutoff, Hit* hits, size_t count) {
  launch(call,
         scan.channels > 1 ? warp_kernel_for<true>(scan.band) : warp_kernel_for<false>(scan.band),
         grid_for(count * kWarpSize, kWarpingThreads), scan, cutoff, hits, count);
}

}  // namespace pgp::gpu::series
