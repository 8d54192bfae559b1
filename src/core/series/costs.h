// Estimates of how long the steps take on each device. `scripts/bench series_choice` checks them.
#pragma once

#include "core/series/join.h"
#include "core/series/scan.h"

namespace pgp::series {

// The GPU's times if nothing is abandoned early.
double bounding_seconds(const GpuProfile& gpu, const Pattern& pattern, double windows);
double warping_seconds(const GpuProfile& gpu, const Pattern& pattern, double windows);
// The GPU's time for one fresh sum among many.
double fresh_sum_seconds(const GpuProfile& gpu, double length);

Cost cost_of(const Call& call, const Scan& scan);
Cost cost_of(const Call& call, const Join& join);

}  // namespace pgp::series
