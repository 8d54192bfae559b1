// Which kernel suits a problem, and how long it takes. The kernels themselves know nothing of
// these figures.
#pragma once

#include <string_view>

#include "core/match/problem.h"

namespace pgp::match {

enum class Kernel { kAuto, kScan, kTiled, kTensor };

std::string_view name_of(Kernel kernel);

// How a pass is run.
struct PassPlan {
  Kernel kernel = Kernel::kTiled;
  // Whether the pass takes queries that an earlier one left open. Its lists are then much longer.
  bool is_retry = false;
};

Kernel choose_cpu_kernel(const Problem& problem);
// Returns `wanted` if that kernel can do the problem.
Kernel choose_gpu_kernel(const GpuProfile& gpu, const Problem& problem, Kernel wanted);

// The time for one query and one searched row.
double gpu_seconds_per_pair(const GpuProfile& gpu, const Problem& problem, Kernel kernel);
// The time for the whole problem, once its rows are on the GPU.
double gpu_seconds(const GpuProfile& gpu, const Problem& problem, Kernel kernel);
double gpu_seconds_to_quantize_row(const GpuProfile& gpu, const Problem& problem, Kernel kernel);

Cost estimate_cost(const Call& call, const Problem& problem);

}  // namespace pgp::match
