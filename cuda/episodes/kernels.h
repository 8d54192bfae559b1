// The ways to count a batch of candidates in one slice, and the steps that sweeps are made of.
#pragma once

#include "core/episodes/counter.h"
#include "cuda/episodes/log_slice.h"
#include "cuda/episodes/sweep_plan.h"
#include "cuda/families.h"

namespace pgp::gpu::episodes {

class KeptLists;

// The counting of the occurrences that lie wholly in one slice.
struct SliceWork {
  Call& call;
  const LogView& view;
  const LogSlice& slice;
  const Candidates& candidates;
  const Row* min_starts;  // by candidate, from the slices before; null if they do not matter
  Progress* progress;     // by candidate; zeros at first
  KeptLists* kept;        // null unless the slice is the whole log
};

// A min_start in SliceWork::progress for a candidate that was not counted after all.
inline constexpr Row kUnsettled = kNoRow;

// Runs a matcher for each candidate, or for just those in `chosen`. If `ends` is given, it is set
// to 1 at each occurrence's last row, numbered from the slice's first.
void count_by_matchers(const SliceWork& work, const EpisodeTuning& tuning, uint8_t* ends,
                       std::span<const uint32_t> chosen = {});

// Runs a sweep for each prefix, for ordered candidates.
void count_by_sweeps(const SliceWork& work);

// For unordered candidates, runs a sweep for each prefix where that pays, and matchers for the
// rest.
void count_sets(const SliceWork& work, const EpisodeTuning& tuning);

// Gives the continued ends as `count`, and each group's prefix ends in `prefix_ends`.
void sweep_continuations(const SliceWork& work, std::span<Row> prefix_ends);

enum class Measure { kNonOverlapped, kMinimal, kSequences, kContinuations };

inline Measure measure_of(Frequency frequency) {
  if (frequency == Frequency::kNonOverlapped) return Measure::kNonOverlapped;
  return frequency == Frequency::kMinimal ? Measure::kMinimal : Measure::kSequences;
}

// Counts the candidates of one event, which are the first `count`.
void count_single_events(const SliceWork& work, size_t count);

// Counts the plan's extensions into work.progress. Their targets are candidates. If `sizes` is
// given, the same sweep does the work of size_lists().
void count_extensions(const SliceWork& work, const SweepPlan& plan, const Sweep& sweep,
                      Measure measure, uint64_t* sizes);

// How many occurrences each cell of the plan has, and one spare element.
DeviceBuffer<uint64_t> size_lists(Call& call, const SweepPlan& plan, const Sweep& sweep);

// Sets the sizes of the extensions that do not grow to 0, once they have been counted.
void drop_rare_lists(const SliceWork& work, const SweepPlan& plan, const Sweep& sweep,
                     uint64_t* sizes);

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
