// Time series, and the functions on them.
#pragma once

#include "core/series/coverage.h"
#include "core/series/match.h"
#include "core/series/profile.h"
#include "engine/jobs/time_recoding.h"

namespace pgp::engine {

// Series are numbered in order of appearance.
struct AppendPoints {
  void run(Task& task);

  Buffer<series::Point> points;
  Buffer<uint64_t> rests{};  // the next ones of the list that the points refer to
};

struct BuildSeries {
  struct Result {
    // A point that shares its series and time with another. Then nothing is built.
    std::optional<series::Point> repeated;
    Built set{};
    size_t longest = 0;
    double largest_magnitude = 0;
    Buffer<series::LengthTally> lengths{};
  };

  Result run(Task& task);

  AppendPoints last;
  size_t series = 0;
  Buffer<Code> series_codes{};  // for each number
  TimeRecoding times{};
};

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
