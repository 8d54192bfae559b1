// Estimates of how long the steps take on each device. `scripts/bench series_choice` checks them.
#pragma once

#include "core/series/join.h"
#include "core/series/scan.h"

namespace pgp::series {

// On the GPU, if nothing is abandoned early.
double bounding_seconds(const GpuProfile& gpu, const Pattern& pattern, double windows);
double warping_seconds(const GpuProfile& gpu, const Pattern& pattern, double windows);
// On the GPU, for one of many.
double fresh_sum_seconds(const GpuProfile& gpu, double length);

Cost cost_of(const Call& call, const Scan& scan);
Cost cost_of(const Call& call, const Join& join);

}  // namespace pgp::series
