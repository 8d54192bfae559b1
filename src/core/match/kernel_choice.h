// Which kernel suits a problem, and how long it takes. The kernels themselves know nothing of
// these figures.
#pragma once

#include <string_view>

#include "core/exec/call.h"
#include "core/match/box_tree.h"
#include "core/match/problem.h"

namespace pgp::match {

enum class Kernel { kAuto, kScan, kTiled, kTensor, kBoxes };

std::string_view name_of(Kernel kernel);

// Both return `wanted` if that kernel can do the problem.
Kernel choose_cpu_kernel(const Call& call, const Problem& problem, Kernel wanted = Kernel::kAuto);
Kernel choose_gpu_kernel(const Call& call, const Problem& problem, Kernel wanted = Kernel::kAuto);

// A resident table that is searched often gets a tree, even if no one search would pay for that.
void note_search(Call& call, const Problem& problem, Kernel kernel);

// The most neighbours that the GPU finds by boxes, a query's own row included.
inline constexpr size_t kMostBoxNeighbours = Boxes::kLanes;
// The GPU gives up a query that visits more nodes and leaves, so that no launch takes long.
inline constexpr uint32_t kMostGpuBoxSteps = 2048;

// One core's seconds, by which the CPU decides whether to go on with boxes.
struct BoxPrices {
  double step;  // a node or a leaf
  double offer;
  double without_boxes;  // for the whole problem
};

BoxPrices box_prices(const Problem& problem);
Kernel choose_cpu_kernel_without_boxes(const Problem& problem);

// The time for one query and one searched row.
double gpu_seconds_per_pair(const GpuProfile& gpu, const Problem& problem, Kernel kernel);
// The time for the whole problem, once its rows are on the GPU.
double gpu_seconds(const GpuProfile& gpu, const Problem& problem, Kernel kernel);
double gpu_seconds_to_quantize_row(const GpuProfile& gpu, const Problem& problem, Kernel kernel);

Cost estimate_cost(const Call& call, const Problem& problem);

}  // namespace pgp::match
