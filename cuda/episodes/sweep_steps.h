// The kernels that sweeps are made of.
#pragma once

#include "cuda/episodes/kernels.h"
#include "cuda/episodes/sweep_plan.h"

namespace pgp::gpu::episodes {

enum class Measure { kNonOverlapped, kMinimal, kSequences, kContinuations };

// Counts the candidates of one event, which are the first `count`.
void count_single_events(const Job& job, size_t count);

// Counts the plan's extensions into job.progress. Their targets are candidates.
void count_extensions(const Job& job, const SweepPlan& plan, const Sweep& sweep, Measure measure);

// Where the occurrences of each of a plan's extensions go, if their lists are laid end to end.
struct ListLayout {
  DeviceBuffer<uint64_t> cell_begin;
  Buffer<uint64_t> slot_begin;  // and then the total
};

ListLayout lay_out_lists(Call& call, const SweepPlan& plan, const Sweep& sweep);

// The lists of the slots [first, last).
DeviceBuffer<Occurrence> fill_lists(Call& call, const SweepPlan& plan, const Sweep& sweep,
                                    const ListLayout& layout, uint32_t first, uint32_t last);

}  // namespace pgp::gpu::episodes
