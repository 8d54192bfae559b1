// Sends each batch of candidates to the processor that will be faster.
#pragma once

#include "core/episodes/processor.h"
#include "core/exec/processors.h"
#include "core/mining/pattern_list.h"

namespace pgp::episodes {

class Counter {
 public:
  Counter(Call& call, Processors<Processor>& processors, LogView view)
      : call_(call), processors_(processors), view_(std::move(view)) {}

  const LogView& view() const { return view_; }

  Buffer<Tally> count(const Candidates& candidates);
  Buffer<Row> find_ends(std::span<const Code> episode);

  // These two methods take episodes in any order, repeated ones too, and answer in that order.
  Buffer<Tally> count(const PatternList& episodes);
  Buffer<Continuation> count_continuations(const PatternList& episodes);

 private:
  Cost cost_of(const Candidates& candidates) const;

  Call& call_;
  Processors<Processor>& processors_;
  LogView view_;
  bool gpu_has_lists_ = false;  // of the last batch, whose episodes are the next prefixes
};

}  // namespace pgp::episodes
