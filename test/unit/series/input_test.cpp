#include "core/series/matrix.h"
#include "series/fixture.h"

namespace pgp::series {
namespace {

TEST(Points, AreSortedFromAnyOrder) {
  test::TestCall call;
  std::mt19937 random(2);
  std::vector<Point> by_time;
  for (int64_t i = 0; i < 90'000; ++i) {
    by_time.push_back({i / 3 - 9, static_cast<double>(i), static_cast<Code>(i % 3)});
  }
  for (const bool shuffles : {false, true}) {
    Buffer<Point> points{std::span<const Point>(by_time)};
    if (shuffles) std::ranges::shuffle(points, random);
    ASSERT_FALSE(sort_points(call, points, 3));
    for (size_t i = 0; i < points.size(); ++i) {
      ASSERT_EQ(points[i].value, by_time[i % 30'000 * 3 + i / 30'000].value);
    }
    points.push_back({77, 0, 1});
    const std::optional<Point> repeated = sort_points(call, points, 3);
    ASSERT_TRUE(repeated);
    EXPECT_EQ(std::pair(repeated->series, repeated->time), std::pair(Code{1}, int64_t{77}));
  }
}

TEST(WindowStats, AreThoseOfEachWindowAlone) {
  test::TestCall call;
  std::mt19937 random(3);
  for (int shape = 0; shape < kShapes; ++shape) {
    // Longer than a thread's chunk.
    const Values values = make_values(Shape{shape}, 17'000, random);
    for (const size_t length : {2, 5, 32}) {
      const WindowStats stats = window_stats(call, values, length);
      const std::vector<PlainWindow> windows = windows_of({values}, length, Scale::kZscore);
      ASSERT_EQ(std::ranges::count_if(stats.deviations, [](double x) { return !std::isnan(x); }),
                windows.size());
      for (const PlainWindow& window : windows) {
        const double precision = 1e-15 * window.deviation;
        ASSERT_NEAR(stats.deviations[window.position], window.deviation, precision) << shape;
        ASSERT_NEAR(stats.means[window.position], -window.values[0] * window.deviation,
                    8 * precision)
            << shape;
      }
    }
  }
}

TEST(Windows, RestartSeldomUnlessTheirNormFalls) {
  test::TestCall call;
  std::mt19937 random(6);
  Values values = make_values(Shape::kNoise, 50'000, random);
  for (double& value : values) value += 1e9;
  for (const Scale scale : {Scale::kZscore, Scale::kNone}) {
    EXPECT_EQ(Windows(call, *Sample({values}).set, 100, scale).restart_count(), 1U);
  }
  values[20'000] += 1e6;
  const Sample sample({values});
  const Windows windows(call, *sample.set, 100, Scale::kZscore);
  ASSERT_EQ(windows.restart_count(), 2U);
  EXPECT_EQ(windows.views([](auto array) { return array.data(); })[0].restarts[1], 20'001U);
}

}  // namespace
}  // namespace pgp::series
