// Sends each batch of candidates to the engine that will be faster.
#pragma once

#include "core/engines.h"
#include "core/episodes/engine.h"
#include "core/mining/pattern_list.h"

namespace pgp::episodes {

class Counter {
 public:
  Counter(Call& call, Engines<Engine>& engines, LogView view)
      : call_(call), engines_(engines), view_(std::move(view)) {}

  const LogView& view() const { return view_; }

  Buffer<Tally> count(const Candidates& candidates);
  Buffer<Row> find_ends(std::span<const Code> episode);

  // These take episodes in any order, repeated ones too, and answer in that order.
  Buffer<Tally> count(const PatternList& episodes);
  Buffer<Continuation> count_continuations(const PatternList& episodes);

 private:
  Cost cost_of(const Candidates& candidates) const;

  Call& call_;
  Engines<Engine>& engines_;
  LogView view_;
};

}  // namespace pgp::episodes
