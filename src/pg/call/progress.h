// Shows a call's phase to other connections, and to its own if it asks.
#pragma once

#include <string>

#include "core/base/clock.h"
#include "core/exec/call.h"

namespace pgp::pg {

// Puts a comment before the statement's text in pg_stat_activity, and removes it again.
class ProgressReporter : Immovable {
 public:
  explicit ProgressReporter(std::string function);
  ~ProgressReporter();

  // Cheap enough to call from every check.
  void report_if_due(const Call& call);
  void show(const Call& call);

 private:
  std::string describe(const Call& call) const;

  std::string function_;
  std::string statement_;
  bool shown_ = false;
  Clock::time_point next_show_;
  Clock::time_point next_notice_;
};

}  // namespace pgp::pg
