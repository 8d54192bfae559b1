// The best rows that a pass over an index's copy has found so far.
#pragma once

#include <mutex>

#include "core/exec/top_k.h"
#include "cpu/index/kernels.h"

namespace pgp::cpu::index {

// The threads read their cutoffs, and add their rows, once for a step of at most so many panels.
inline constexpr size_t kMostPanelsInStep = prune::kMostPanelsInRun;

// One query's best rows, which all threads add to.
class Selection : Immovable {
 public:
  Selection(Call& call, const Query& query)
      : query_(query),
        pairs_(pair_up(query.encoded)),
        // A first pass gains from a cutoff that never lags, and short lists can afford one.
        lowest_(query.wanted <= 256 ? TopK<Scored>(query.wanted)
                                    : TopK<Scored>::lazy(call, query.wanted)) {}

  const Query& query() const { return query_; }
  float cutoff() const { return cutoff_.load(std::memory_order_relaxed); }

  Scoring begin_step(Scored* passed) const { return {&query_, pairs_.data(), cutoff(), passed}; }

  void end_step(const Scoring& step) {
    if (step.count == 0) return;
    const std::lock_guard lock(mutex_);
    for (const Scored& row : std::span(step.passed, step.count)) lowest_.offer(row);
    if (const Scored* kth = lowest_.kth()) cutoff_ = kth->score;
  }

  Shortlist finish() {
    const auto cutoff = lowest_.kth() != nullptr ? std::optional(cutoff_.load()) : std::nullopt;
    return {lowest_.take(), cutoff};
  }

 private:
  const Query& query_;
  Buffer<int32_t> pairs_;
  std::atomic<float> cutoff_ = HUGE_VALF;
  std::mutex mutex_;
  TopK<Scored> lowest_;
};

using Selections = std::span<Selection* const>;

}  // namespace pgp::cpu::index
