// The functions on time series.
#pragma once

#include "core/series/discovery.h"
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

// series_anomalies and series_motifs.
struct DiscoverWindows {
  struct Row {
    uint32_t rank;
    WindowName window;
    WindowName nearest;  // of an anomaly
    Time last_time;
    double distance;
  };
  struct Result {
    Buffer<Row> rows;
    series::Shortfall shortfall;
  };

  Result run(Task& task) const;

  InputId set = 0;
  series::DiscoveryOptions options;
  bool seeks_motifs = false;
  std::optional<double> radius{};  // of a motif
};

}  // namespace pgp::engine
