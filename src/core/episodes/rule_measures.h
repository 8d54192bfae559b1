// How well given rules hold in a log, beside what chance would give.
#pragma once

#include <array>

#include "core/episodes/counter.h"
#include "core/mining/pattern_list.h"

namespace pgp::episodes {

inline constexpr std::array<double, 3> kLagPercentiles{0.1, 0.5, 0.9};

struct RuleMeasures {
  uint64_t count = 0;
  // The rows at which the antecedent ends, and those of them that the consequent follows. Under
  // Frequency::kSequences, the sequences with such a row.
  uint64_t triggers = 0;
  uint64_t hits = 0;
  double expected_hits = 0;  // the sum of the triggers' baseline rates, if has_baseline()
  std::array<uint64_t, kLagPercentiles.size()> lags{};  // if there is a hit
};

// Whether time passes in whole units, or its integers only stand for points of a line.
enum class TimeAxis { kDiscrete, kContinuous };

inline bool has_baseline(const Counting& counting) {
  return counting.frequency != Frequency::kSequences && !counting.limits.contiguous;
}

// A rule is an ordered episode of two or more events, of which the last is the consequent. Events
// that the log does not have are codes from its number of types up.
Buffer<RuleMeasures> measure_rules(Call& call, Processors<Processor>& processors,
                                   const EventLog& log, const Counting& counting, TimeAxis axis,
                                   const PatternList& rules);

}  // namespace pgp::episodes
