// Picks the maximal patterns from the levels of a search. A pattern that is not maximal is a part
// of one in the next level, unless the search has skipped that. Only then must the log be
// consulted.
#pragma once

#include "core/episodes/search.h"

namespace pgp::episodes {

class MaximalFilter {
 public:
  MaximalFilter(Search& search, FunctionRef<void(const PatternList&)> found)
      : search_(search), call_(search.call()), found_(found) {}

  // Takes some patterns of one size, in the order of the search.
  void add(const PatternList& patterns);
  void finish();

 private:
  void strike_parts(std::span<const Code> pattern, Buffer<Code>& part);
  void note_dead_ends();
  bool may_lack_larger(std::span<const Code> pattern) const;
  void end_level();

  Search& search_;
  Call& call_;
  FunctionRef<void(const PatternList&)> found_;
  PatternList shorter_;
  Buffer<bool> stands_;  // for each shorter pattern, until a longer one has it as a part
  PatternList longer_;
  // Sorted hashes of the dead ends, and of each with one item left out. A collision only costs
  // time.
  Buffer<uint64_t> near_dead_ends_;
};

}  // namespace pgp::episodes
