// Sequential patterns (Agrawal and Srikant, 1995), found by the episode search; see steps.h.
#pragma once

#include "core/episodes/search.h"

namespace pgp::episodes {

struct SequenceRequest {
  Limits limits{};  // not contiguous, and with a max_gap only for Kind::kAll
  Thresholds thresholds{};
  Selection selection{};
  Kind kind = Kind::kAll;
  Buffer<Code> containing{};  // sorted and distinct; kNoCode for items that the log lacks
};

// Sequential patterns (Agrawal and Srikant, 1995), in the order of ranks_before. An item that
// begins a step has the log's number of types added to it, which makes that the order of the (step,
// item) pairs.
PatternList mine_sequences(Call& call, Processors<Processor>& processors, const EventLog& log,
                           const SequenceRequest& request);

}  // namespace pgp::episodes
