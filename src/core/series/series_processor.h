// The steps of the series functions that run on the CPU or on the GPU, and estimates of how long
// they take there. `scripts/bench series_choice` checks the estimates.
#pragma once

#include <optional>

#include "core/exec/processors.h"
#include "core/series/matrix.h"
#include "core/series/scan.h"

namespace pgp::series {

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
