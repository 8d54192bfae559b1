// The ways to count a batch of candidates in one slice.
#pragma once

#include "core/episodes/processor.h"
#include "cuda/episodes/log_slice.h"
#include "cuda/episodes/processor.h"

namespace pgp::gpu::episodes {

class KeptLists;

// The counting of the occurrences that lie wholly in one slice.
struct Job {
  Call& call;
  const LogView& view;
  const LogSlice& slice;
  const Candidates& candidates;
  const Row* min_starts;  // by candidate, from the slices before; null if they do not matter
  Progress* progress;     // by candidate; zeros at first
  KeptLists* kept;        // null unless the slice is the whole log
};

// A min_start in Job::progress for a candidate that was not counted after all.
inline constexpr Row kUnsettled = kNoRow;

// Runs a matcher for each candidate, or for just those in `chosen`. If `ends` is given, it is set
// to 1 at each occurrence's last row, numbered from the slice's first.
void count_by_matchers(const Job& job, const EpisodeTuning& tuning, uint8_t* ends,
                       std::span<const uint32_t> chosen = {});

// Runs a sweep for each prefix, for ordered candidates.
void count_by_sweeps(const Job& job);

// For unordered candidates, runs a sweep for each prefix where that pays, and matchers for the
// rest.
void count_sets(const Job& job, const EpisodeTuning& tuning);

// Gives the continued ends as `count`, and each group's prefix ends in `prefix_ends`.
void sweep_continuations(const Job& job, std::span<Row> prefix_ends);

}  // namespace pgp::gpu::episodes
