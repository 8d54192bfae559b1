// The arguments that say how episodes are counted: the limits, `frequency` and `ordered`.
#pragma once

#include "core/episodes/counting.h"
#include "pg/functions/episodes/time_type.h"
#include "pg/query/arguments.h"

namespace pgp::pg {

class CountingArguments {
 public:
  // Throws 22023 for a bad value, a limit of the wrong kind for `time`, or options that conflict.
  // Without `time`, it checks whatever does not depend on that. `misplaced_time` says why
  // `time` may be the type of the wrong column.
  CountingArguments(const Arguments& arguments, const std::optional<ValueType>& time,
                    const std::optional<Remark>& misplaced_time = {});

  episodes::Counting in(const TimeScale& scale) const;
  // About a limit that is valid, but probably not what was meant.
  const std::optional<Remark>& warning() const { return warning_; }

 private:
  episodes::Counting counting_;
  std::optional<Millionths> max_span_;
  std::optional<Millionths> min_gap_;
  std::optional<Millionths> max_gap_;
  std::optional<Remark> warning_;
};

}  // namespace pgp::pg
