// The arguments that say which occurrences of an episode count.
#pragma once

#include "core/episodes/counting.h"
#include "pg/call/arguments.h"
#include "pg/types/time_type.h"

namespace pgp::pg {

inline constexpr Argument kMaxSpan{"max_span", ANYCOMPATIBLEOID};
inline constexpr Argument kMinGap{"min_gap", ANYCOMPATIBLEOID};
inline constexpr Argument kMaxGap{"max_gap", ANYCOMPATIBLEOID};
inline constexpr BoolArgument kContiguous{"contiguous", "false"};
inline constexpr BoolArgument kOrdered{"ordered", "true"};
inline constexpr BoolArgument kRepeats{"repeats", "true"};
inline constexpr Argument kStartsWith{"starts_with", TEXTOID};
inline constexpr Argument kEndsWith{"ends_with", TEXTOID};
inline const OptionArgument<episodes::Frequency> kFrequency{
    "frequency",
    {{"non_overlapped", episodes::Frequency::kNonOverlapped},
     {"minimal", episodes::Frequency::kMinimal},
     {"sequences", episodes::Frequency::kSequences}}};

class CountingArguments {
 public:
  // Throws 22023 for a bad value, a limit of the wrong kind for `time`, or options that conflict.
  // A coordinator has no `time`, and checks the rest. `misplaced_time` says why `time` may be the
  // type of the wrong column.
  CountingArguments(const Arguments& arguments, const std::optional<ValueType>& time,
                    const std::optional<Remark>& misplaced_time = {});

  episodes::Counting in(const TimeScale& scale) const;
  // A warning about a limit that is valid, but probably not what was meant.
  const std::optional<Remark>& warning() const { return warning_; }

 private:
  episodes::Counting counting_;
  std::optional<Millionths> max_span_;
  std::optional<Millionths> min_gap_;
  std::optional<Millionths> max_gap_;
  std::optional<Remark> warning_;
};

}  // namespace pgp::pg
