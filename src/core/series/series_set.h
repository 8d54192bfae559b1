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
  // NaN if it is missing. With several channels, the number of the point's row in a list of values.
  double value;
  Code series;
  uint32_t rest = 0;  // if its time was rounded, the position of the rest in a list, from 1
};

// Orders the points by series and time. Returns the first that shares both with the next, if any.
std::optional<Point> sort_points(Call& call, Buffer<Point>& points, size_t series);

// All series end to end, each followed by a NaN. So a window takes part just if it holds no NaN.
// The channels lie one after the other, and a missing point is NaN in all of them.
class SeriesValues {
 public:
  // Kernels may read this many NaNs past the end of a channel.
  static constexpr size_t kPadding = 64;

  SeriesValues() = default;
  // `begins` has the position of each series, and then the end. The points are left for the caller
  // to set. Throws 54000 if they are too many.
  SeriesValues(Call& call, std::span<const size_t> begins, size_t channels);

  size_t channels() const { return channels_; }
  size_t size() const { return begins_.back(); }
  // From a point in one channel to the same point in the next.
  size_t stride() const { return size() + kPadding; }
  std::span<const double> values(size_t channel = 0) const {
    return {&values_[channel * stride()], size()};
  }
  // From the first point of the first channel to the last NaN of the last.
  std::span<const double> all_values() const { return {values_.data(), values_.size() - kPadding}; }
  double& at(size_t channel, size_t position) { return values_[channel * stride() + position]; }

  size_t series_count() const { return begins_.size() - 1; }
  Code series_of(Position position) const;
  Position begin(Code series) const { return begins_[series]; }
  // Where the NaN after the series lies.
  Position end(Code series) const { return begins_[series + 1] - 1; }
  // The points of the longest series.
  size_t longest() const { return longest_; }

  // The positions of the windows that overlap one, as a half-open range that includes it.
  struct Zone {
    Position begin;
    Position end;
  };
  Zone exclusion_zone(Position position, size_t exclusion) const;

  // Calls visit(series, thread) on threads, for several short series in one task.
  void for_each_series(Call& call, FunctionRef<void(Code, unsigned)> visit) const;

 protected:
  size_t value_bytes() const { return values_.bytes() + begins_.bytes(); }

 private:
  Buffer<double> values_;
  Buffer<Position> begins_;  // of each series, and then the end
  size_t channels_ = 1;
  size_t longest_ = 0;
};

// The values with their times.
class SeriesSet : public Input, public SeriesValues {
 public:
  // The points must be sorted. With several channels, `rows` has each point's values side by side.
  SeriesSet(Call& call, std::span<const Point> points, size_t series,
            std::span<const uint64_t> rests = {}, size_t channels = 1,
            std::span<const double> rows = {});

  size_t bytes() const override { return value_bytes() + times_.bytes() + rests_.bytes(); }

  Time time(Position position) const {
    return {times_[position], rests_.empty() ? 0 : rests_[position]};
  }
  // The time since the point before in the same series, which is exact over the whole range of
  // times.
  uint64_t elapsed_before(Position position) const {
    return static_cast<uint64_t>(times_[position]) - static_cast<uint64_t>(times_[position - 1]);
  }
  // The commonest difference between successive times of a series, and the least among equals.
  uint64_t usual_step(Call& call, Code series) const;

  double largest_magnitude() const { return largest_magnitude_; }

 private:
  Buffer<int64_t> times_;
  Buffer<uint64_t> rests_;  // empty if no time was rounded
  double largest_magnitude_ = 0;
};

}  // namespace pgp::series
