// Time series, and the functions on them.
#pragma once

#include "core/series/match.h"
#include "core/series/profile.h"
#include "engine/jobs/job.h"

namespace pgp::engine {

PGP_LAST_VALUE(series::Scale::kNone);

// Series are numbered in order of appearance.
struct AppendPoints {
  void run(Task& task);

  Buffer<series::Point> points;
};

struct BuildSeries {
  struct Result {
    // A point that shares its series and time with another. Then nothing is built.
    std::optional<series::Point> repeated;
    Built set{};
    size_t longest = 0;
    double largest_magnitude = 0;
  };

  Result run(Task& task);

  AppendPoints last;
  size_t series = 0;
  Buffer<Code> series_codes{};  // for each number
  // So many of the first points have their times in a unit that is finer by `divisor`.
  size_t finer_points = 0;
  int64_t divisor = 1;
};

// A window, as a result names it.
struct WindowName {
  Code series;
  uint32_t start;  // from 1
  int64_t first_time;
};

struct MatchSeries {
  struct Row {
    WindowName window;
    int64_t last_time;
    double distance;
  };

  Buffer<Row> run(Task& task) const;

  InputId set = 0;
  series::Search search;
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
