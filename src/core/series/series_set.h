// The decoded input of the series functions.
#pragma once

#include <optional>
#include <span>

#include "core/data/input.h"
#include "core/data/time.h"
#include "core/memory/buffer.h"

namespace pgp::series {

// A point's position among those of all series. A window has the position of its first point.
using Position = uint32_t;

// This limit leaves numbers within 31 bits for a tile that reaches past the end.
inline constexpr size_t kMostPoints = 2'000'000'000;

// One row as it is read.
struct Point {
  int64_t time;
  double value;  // NaN if it is missing
  Code series;
  uint32_t rest = 0;  // if its time was rounded, the position of the rest in a list, from 1
};

// Orders the points by series and time. Returns the first that shares both with the next, if any.
std::optional<Point> sort_points(Call& call, Buffer<Point>& points, size_t series);

// All series end to end, each followed by a NaN. So a window takes part just if it holds no NaN.
class SeriesSet : public Input {
 public:
  // Kernels may read this many NaNs past the end.
  static constexpr size_t kPadding = 64;

  // The points must be sorted.
  SeriesSet(Call& call, std::span<const Point> points, size_t series,
            std::span<const uint64_t> rests = {});

  size_t bytes() const override {
    return values_.bytes() + times_.bytes() + rests_.bytes() + begins_.bytes();
  }

  std::span<const double> values() const { return {values_.data(), begins_.back()}; }
  Time time(Position position) const {
    return {times_[position], rests_.empty() ? 0 : rests_[position]};
  }
  // The time since the point before in the same series, which is exact over the whole range of
  // times.
  uint64_t elapsed_before(Position position) const {
    return static_cast<uint64_t>(times_[position]) - static_cast<uint64_t>(times_[position - 1]);
  }

  size_t series_count() const { return begins_.size() - 1; }
  Code series_of(Position position) const;
  Position begin(Code series) const { return begins_[series]; }
  // Where the NaN after the series lies.
  Position end(Code series) const { return begins_[series + 1] - 1; }

  // The points of the longest series.
  size_t longest() const { return longest_; }
  double largest_magnitude() const { return largest_magnitude_; }

  // The positions of the windows that overlap one, as a half-open range that includes it.
  struct Zone {
    Position begin;
    Position end;
  };
  Zone exclusion_zone(Position position, size_t exclusion) const;

 private:
  Buffer<double> values_;
  Buffer<int64_t> times_;
  Buffer<uint64_t> rests_;   // empty if no time was rounded
  Buffer<Position> begins_;  // of each series, and then the end
  size_t longest_ = 0;
  double largest_magnitude_ = 0;
};

}  // namespace pgp::series
