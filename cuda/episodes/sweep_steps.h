// The kernels that sweeps are made of.
#pragma once

#include "cuda/episodes/kernels.h"
#include "cuda/episodes/sweep_plan.h"

namespace pgp::gpu::episodes {

enum class Measure { kNonOverlapped, kMinimal, kSequences, kContinuations };

inline Measure measure_of(Frequency frequency) {
  if (frequency == Frequency::kNonOverlapped) return Measure::kNonOverlapped;
  return frequency == Frequency::kMinimal ? Measure::kMinimal : Measure::kSequences;
}

// Counts the candidates of one event, which are the first `count`.
void count_single_events(const Job& job, size_t count);

// Counts the plan's extensions into job.progress. Their targets are candidates. If `sizes` is
// given, the same sweep does the work of size_lists().
void count_extensions(const Job& job, const SweepPlan& plan, const Sweep& sweep, Measure measure,
                      uint64_t* sizes);

// How many occurrences each cell of the plan has, and one spare element.
DeviceBuffer<uint64_t> size_lists(Call& call, const SweepPlan& plan, const Sweep& sweep);

// Sets the sizes of the extensions that do not grow to 0, once they have been counted.
void drop_rare_lists(const Job& job, const SweepPlan& plan, const Sweep& sweep, uint64_t* sizes);

// Where the occurrences of each of a plan's extensions go, if their lists are laid end to end.
struct ListLayout {
  DeviceBuffer<uint64_t> cell_begin;
  Buffer<uint64_t> slot_begin;  // and then the total
};

ListLayout lay_out_lists(Call& call, const SweepPlan& plan, const Sweep& sweep,
                         DeviceBuffer<uint64_t> sizes);

// The lists of the slots [first, last).
DeviceBuffer<Occurrence> fill_lists(Call& call, const SweepPlan& plan, const Sweep& sweep,
                                    const ListLayout& layout, uint32_t first, uint32_t last);

}  // namespace pgp::gpu::episodes
