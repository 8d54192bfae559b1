#include "pg/call/progress.h"

#include <algorithm>

#include "core/base/text.h"
#include "pg/base/guard.h"
#include "pg/base/settings.h"

extern "C" {
#include "port/atomics.h"
#include "utils/backend_status.h"
}

namespace pgp::pg {
namespace {

constexpr std::chrono::milliseconds kShowEvery{100};
constexpr std::chrono::seconds kNoticeEvery{1};

// pgstat_report_activity would also reset the query id and the time of the state's change.
void set_activity_text(const std::string& text) {
  volatile PgBackendStatus* entry = MyBEEntry;
  PGSTAT_BEGIN_WRITE_ACTIVITY(entry);
  strlcpy(entry->st_activity_raw, text.c_str(), pgstat_track_activity_query_size);
  PGSTAT_END_WRITE_ACTIVITY(entry);
}

}  // namespace

ProgressReporter::ProgressReporter(std::string function)
    : function_(std::move(function)),
      next_show_(coarse_now() + kShowEvery),
      next_notice_(coarse_now() + kNoticeEvery) {
  if (MyBEEntry != nullptr) statement_ = MyBEEntry->st_activity_raw;
}

ProgressReporter::~ProgressReporter() {
  if (shown_) set_activity_text(statement_);
}

std::string ProgressReporter::describe(const Call& call) const {
  const int percent = static_cast<int>(100 * std::clamp(call.progress(), 0.0, 1.0));
  return concat(function_, ": ", call.phase(), ", ", percent, "%");
}

void ProgressReporter::show(const Call& call) {
  if (MyBEEntry == nullptr || !pgstat_track_activities) return;
  set_activity_text(concat("/* ", describe(call), " */ ", statement_));
  shown_ = true;
}

void ProgressReporter::report_if_due(const Call& call) {
  const Clock::time_point now = coarse_now();
  if (now < next_show_) return;
  next_show_ = now + kShowEvery;
  show(call);
  if (now < next_notice_ || !progress_setting()) return;
  next_notice_ = now + kNoticeEvery;
  report_notice(describe(call));
}

}  // namespace pgp::pg
