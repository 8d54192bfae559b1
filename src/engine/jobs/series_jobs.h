// The functions on time series.
#pragma once

#include "core/series/match.h"
#include "core/series/profile.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

// A window, as a result names it.
struct WindowName {
  Code series;
  uint32_t start;  // from 1
  Time first_time;
};

struct MatchSeries {
  struct Row {
    WindowName window;
    Time last_time;
    double distance;
  };

  Buffer<Row> run(Task& task) const;

  InputId set = 0;
  series::MatchQuery search;
};

struct ProfileSeries {
  struct Row {
    WindowName window;
    WindowName nearest;
    double distance;  // infinite if there is no nearest
  };

  Buffer<Row> run(Task& task) const;

  InputId set = 0;
  std::optional<InputId> other;
  series::ProfileOptions options;
};

}  // namespace pgp::engine
