// What can be asked of an event log.
#pragma once

#include "core/episodes/search.h"

namespace pgp::episodes {

// The frequent episodes, in the order of ranks_before.
PatternList mine(Call& call, Processors<Processor>& processors, const EventLog& log,
                 const MiningRequest& request);

struct Rules {
  struct Rule {
    size_t episode;  // its last event is the consequent
    double confidence;
  };

  PatternList episodes;
  Buffer<Rule> rules;  // by higher confidence, then as episodes rank
};

Rules mine_rules(Call& call, Processors<Processor>& processors, const EventLog& log,
                 MiningRequest request, double min_confidence);

// A tally for each episode. Events that the log does not have are codes from its number of types
// up. To count sequences in order, episodes may be marked as in counting.h.
Buffer<Tally> count(Call& call, Processors<Processor>& processors, const EventLog& log,
                    const Counting& counting, const PatternList& episodes);

// The rows of the counted occurrences, one after the other, each in the order of `episode`.
Buffer<Row> find_occurrences(Call& call, Processors<Processor>& processors, const EventLog& log,
                             const Counting& counting, std::span<const Code> episode);
// Like find_occurrences(), for a pattern that a search has found, which may be marked as in
// counting.h.
Buffer<Row> occurrences_of(Call& call, Processors<Processor>& processors, const EventLog& log,
                           const Counting& counting, std::span<const Code> episode);

struct SequenceRequest {
  Limits limits{};  // not contiguous, and with a max_gap only for Kind::kAll
  Thresholds thresholds{};
  Selection selection{};
  Kind kind = Kind::kAll;
  Buffer<Code> containing{};  // sorted and distinct; kNoCode for items that the log lacks
};

// A marked item as results list it. One that begins a step has the number of types added to it, so
// that patterns sort as their (step, item) pairs do.
constexpr Code listed_code(Code code, Code types) {
  return joins(code) ? event_of(code) : types + code;
}

// Sequential patterns (Agrawal and Srikant, 1995) in listed codes, in the order of ranks_before.
PatternList mine_sequences(Call& call, Processors<Processor>& processors, const EventLog& log,
                           const SequenceRequest& request);

}  // namespace pgp::episodes
