// Decides whether a sequential pattern is closed or maximal, by looking at the log itself.
//
// A pattern is closed if no item can be inserted in it without losing a sequence. So for each
// sequence that has the pattern, the test works out the rows that could be inserted at each point:
// before a step, within one, or at the end. The items that fit one point in every sequence disprove
// closure, and those that fit in enough sequences disprove maximality. No other pattern has to be
// known, so a search may skip whatever it likes.
#pragma once

#include <memory>

#include "core/episodes/event_log.h"
#include "core/mining/pattern_list.h"

namespace pgp::episodes {

// The patterns must occur in the log, and there must be no max_gap. Each function gives a flag for
// each pattern.
class Closure {
 public:
  Closure(Call& call, const LogView& view);
  ~Closure();

  // Whether no larger pattern has the same count.
  Buffer<bool> are_closed(const PatternList& patterns);
  // Whether no larger pattern occurs in `least` sequences.
  Buffer<bool> are_maximal(const PatternList& patterns, uint64_t least);
  // Whether some item fits before the pattern's last in all its occurrences that matter to what
  // follows. Then nothing that grows from the pattern is closed.
  Buffer<bool> are_dead_ends(const PatternList& patterns);

 private:
  class Inspector;

  template <class Test>
  Buffer<bool> test_each(const PatternList& patterns, const Test& test);

  Call& call_;
  const LogView& view_;
  Vector<std::unique_ptr<Inspector>> inspectors_;  // by thread
};

// The patterns whose flag is set.
PatternList flagged(Call& call, const PatternList& patterns, std::span<const bool> flags);

}  // namespace pgp::episodes
