// Whether a rule could be due to chance: Fisher's exact test, corrected for the number of rules
// that could have been found, with an equal share of the risk for each size (Webb, 2008).
#pragma once

#include <cstdint>

#include "core/memory/buffer.h"

namespace pgp::itemsets {

// The baskets that hold two items, just one of them, or neither.
struct Contingency {
  uint32_t both;
  uint32_t only_first;
  uint32_t only_second;
  uint32_t neither;
};

// The rules that a search could find. A size counts both sides.
struct RuleSpace {
  size_t antecedent_items;
  size_t consequent_items;
  size_t on_both_sides;
  size_t max_size;
  size_t largest;  // the largest size that any basket holds, at most max_size
};

// Tests the rules of one size, from 2 to RuleSpace::largest.
class FisherTest {
 public:
  FisherTest(const RuleSpace& space, size_t size, double max_p);

  // The corrected p-value if that is at most max_p, and else some larger number. The two items must
  // go together more often than by chance.
  double p_value(const Contingency& table) const;

  // The least Contingency::both with which a rule of this size or a larger one can pass, if
  // Contingency::neither is at most `neither`. If that is 0, no rule passes.
  uint64_t least_both(uint32_t neither) const;

 private:
  long double log_correction_;
  long double log_max_p_;
  // For each small number in `both` or `neither`, the least that passes in the other. The test
  // treats the two cells alike.
  Buffer<uint64_t> least_other_;
};

}  // namespace pgp::itemsets
