// The steps of the series functions that run on the CPU or on the GPU, and estimates of how long
// they take there. `scripts/bench series_choice` checks the estimates.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/exec/call.h"
#include "core/match/rows.h"
#include "core/series/matrix.h"
#include "core/series/scale.h"
#include "core/series/series_set.h"

namespace pgp::series {

// What the processors are given to compare a pattern with every window.

struct PatternPoint {
  double value;
  // The envelope: the range of the values that a window's point at this offset can be warped to.
  double low;
  double high;
  uint32_t offset;
};

// A pattern, scaled like the windows. Its channels lie one after the other, as in `values`.
struct Pattern {
  Pattern(Call& call, std::span<const double> values, size_t channel_count, Scale scale,
          size_t warping_band);

  size_t length() const { return points.size() / channels; }

  size_t channels;
  size_t band;  // 0 makes the distance Euclidean
  Buffer<PatternPoint> points;
  // The order of summing. Points far from the mean tend to differ most, so they come first.
  Buffer<PatternPoint> extremes_first;

 private:
  void add_channel(Call& call, std::span<const double> values, Scale scale);
};

// The frames that give the windows of one length mean 0 and deviation 1, laid out as the values
// are. The origin is the window's first value.
struct Zscores : Derived {
  Zscores(Call& call, std::span<const double> values, size_t length);

  size_t host_bytes() const override { return factors.bytes() + shifts.bytes(); }

  Buffer<double> factors;
  Buffer<double> shifts;
};

struct Scan {
  // The positions at which a window may start.
  size_t positions() const { return set.size() - pattern.length() + 1; }
  size_t bytes_per_position() const { return set.channels() * (zscores ? 3 : 1) * sizeof(double); }

  const SeriesSet& set;
  const Pattern& pattern;
  std::shared_ptr<const Zscores> zscores;  // null if the windows are left as they are
};

// Windows are visited in tiles of so many.
inline constexpr size_t kScanTile = 1024;

// Some tiles of one slice of the positions.
struct Round {
  size_t begin;
  size_t end;
  match::Shuffle order;  // of the slice's tiles
  size_t first_tile;     // in that order
  size_t end_tile;
  double cutoff;
};

struct Hit {
  double square;      // the sum of squared differences, or a lower bound on it
  Position position;  // within the slice
};

// A slice of a Scan, in host or GPU memory.
struct ScanView {
  // All windows, in host memory. `zscores` is null if they are left as they are.
  static ScanView of(const SeriesValues& set, const Pattern& pattern, const Zscores* zscores);

  // The view whose first channel is that one of this.
  PGP_HOST_DEVICE ScanView from_channel(uint32_t channel) const {
    ScanView view = *this;
    view.values += channel * stride;
    if (factors != nullptr) {
      view.factors += channel * stride;
      view.shifts += channel * stride;
    }
    view.points += size_t{channel} * length;
    view.extremes_first += size_t{channel} * length;
    return view;
  }

  PGP_HOST_DEVICE Frame<double> frame(Position position) const {
    if (factors == nullptr) return {0, 1, 0};
    return {values[position], factors[position], shifts[position]};
  }

  const double* values;
  const double* factors;  // or null
  const double* shifts;
  const PatternPoint* points;
  const PatternPoint* extremes_first;
  uint32_t positions;
  uint32_t length;
  uint32_t band;
  uint32_t channels;
  size_t stride;  // from one channel to the next, in the values, the factors and the shifts
};

// Appends the windows from `begin` to `end` whose lower bound is within the cutoff, on the calling
// thread. Without a band the bound is the sum itself.
using BoundWindows = void (*)(Call& call, const ScanView& scan, size_t begin, size_t end,
                              double cutoff, Buffer<Hit>& hits);

// A processor serves one scan or one join. The CPU declines nothing.
class Processor : public ProcessorBase {
 public:
  // Returns how many positions a slice may have. `scan` has to outlive its rounds.
  virtual std::optional<size_t> begin_scan(const Scan& scan) = 0;

  // The round's windows whose sum is within its cutoff, in any order. Any other windows in the
  // result have a sum beyond the cutoff.
  virtual Buffer<Hit> scan(const Round& round) = 0;

  // Finds the nearest column for each row.
  virtual std::optional<Buffer<Nearest>> find_nearest(const Join& join) = 0;
};

// The GPU's times if nothing is abandoned early.
double bounding_seconds(const GpuProfile& gpu, const Pattern& pattern, double windows);
double warping_seconds(const GpuProfile& gpu, const Pattern& pattern, double windows);
// The GPU's time for one fresh sum among many.
double fresh_sum_seconds(const GpuProfile& gpu, double length);

Cost cost_of(const Call& call, const Scan& scan);
Cost cost_of(const Call& call, const Join& join);

}  // namespace pgp::series
