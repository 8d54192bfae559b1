#include "series/fixture.h"
#include "support/instruction_sets.h"

namespace pgp::series {
namespace {

using test::On;

MatchQuery query_for(const Values& pattern, Scale scale, size_t band, size_t exclusion,
                     uint64_t k = UINT64_MAX, double radius = HUGE_VAL) {
  return {Buffer<double>(std::span(pattern)), scale, band, exclusion, k, radius};
}

// With every window's distance held against the oracle's, the choice among them can be checked
// exactly, ties included.
void check_search(const Where& where, const Sample& sample, const Values& pattern, Scale scale,
                  size_t band, std::mt19937& random) {
  const size_t channels = sample.set->channels();
  const size_t length = pattern.size() / channels;
  SCOPED_TRACE(testing::Message() << "length " << length << ", band " << band << ", "
                                  << sample.set->values().size() << " points");
  const std::vector<PlainWindow> windows = windows_of(sample, length, scale);
  Values scaled;
  for (auto first = pattern.begin(); first != pattern.end(); first += length) {
    const Values own = windows_of({Values(first, first + length)}, length, scale)[0].values;
    scaled.insert(scaled.end(), own.begin(), own.end());
  }
  const std::vector<Match> all = run_search(where, sample, query_for(pattern, scale, band, 0));
  ASSERT_EQ(all.size(), windows.size());
  ASSERT_TRUE(std::ranges::is_sorted(all));
  std::vector<const PlainWindow*> window_at(sample.set->values().size());
  for (const PlainWindow& window : windows) window_at[window.position] = &window;
  for (const Match& match : all) {
    ASSERT_NE(window_at[match.position], nullptr);
    const Values& values = window_at[match.position]->values;
    const double exact =
        band == 0 ? euclidean(scaled, values) : warped(scaled, values, band, channels);
    ASSERT_NEAR(match.distance, exact, precision_of(exact, length)) << match.position;
  }
  if (where.device == On::kGpu) {
    ASSERT_EQ(all, run_search({}, sample, query_for(pattern, scale, band, 0)));
  }
  if (all.empty()) return;

  for (const size_t exclusion : {size_t{0}, ceil_div(length, 4), 3 * length, size_t{INT32_MAX}}) {
    const uint64_t k = 1 + random() % 12;
    const double radius = random() % 3 == 0 ? all[random() % all.size() / 8].distance : HUGE_VAL;
    std::vector<Match> expected;
    for (const Match& match : all) {
      if (match.distance > radius || expected.size() == k) break;
      const auto overlaps = [&](const Match& taken) {
        return overlap(*window_at[taken.position], *window_at[match.position], exclusion);
      };
      if (std::ranges::none_of(expected, overlaps)) expected.push_back(match);
    }
    ASSERT_EQ(run_search(where, sample, query_for(pattern, scale, band, exclusion, k, radius)),
              expected)
        << "exclusion " << exclusion << ", k " << k << ", radius " << radius;
  }
}

class Matching : public OnEachDevice {
 protected:
  void check(const Sample& sample, size_t length, Scale scale, size_t band) {
    const Values pattern = make_values(Shape::kWalk, length * sample.set->channels(), random_);
    check_search({GetParam()}, sample, pattern, scale, band, random_);
  }
  Sample walk(size_t count) { return Sample({make_values(Shape::kWalk, count, random_)}); }
};

TEST_P(Matching, ChannelsOfEveryShape) {
  for (int shape = 0; shape < kShapes; ++shape) {
    SCOPED_TRACE(shape);
    std::vector<Shape> shapes{Shape::kPlateaus, Shape{shape}};
    if (shape % 2 == 0) shapes.push_back(Shape::kGaps);
    const Sample sample = Sample::of(shapes, {600, 19, 0, 20, 5000}, random_);
    for (const Scale scale : {Scale::kZscore, Scale::kNone}) {
      for (const size_t band : {0, 3}) check(sample, 20, scale, band);
    }
  }
}

TEST_P(Matching, ChannelsInSlicesAndWideBands) {
  const Sample sample = Sample::of({Shape::kWalk, Shape::kNoise}, {3000, 2000}, random_);
  Settings sliced = test::kTestSettings;
  sliced.slice_bytes = 64 * kKiB;
  check_search({GetParam(), sliced}, sample, make_values(Shape::kWalk, 2 * 33, random_),
               Scale::kZscore, 4, random_);
  check(Sample::of({Shape::kWalk, Shape::kWalk}, {260}, random_), 150, Scale::kZscore, 70);
}

TEST_P(Matching, EveryShapeOfData) {
  for (int shape = 0; shape < kShapes; ++shape) {
    SCOPED_TRACE(shape);
    const auto make = [&](size_t count) { return make_values(Shape{shape}, count, random_); };
    const Sample sample({make(3000), make(19), {}, make(20), make(15'000)});
    Values own(&sample.series[0][300], &sample.series[0][320]);
    std::ranges::replace_if(
        own, [](double x) { return std::isnan(x); }, 0);
    for (const Scale scale : {Scale::kZscore, Scale::kNone}) {
      for (const size_t band : {0, 3})
        check_search({GetParam()}, sample, own, scale, band, random_);
    }
  }
}

TEST_P(Matching, WindowCountsAroundEachEdge) {
  for (const size_t edge : {size_t{1}, size_t{32}, size_t{128}, kScanTile, 4 * kScanTile}) {
    for (const size_t windows : {edge - 1, edge, edge + 1}) {
      for (const size_t band : {0, 2}) check(walk(windows + 10), 11, Scale::kZscore, band);
    }
  }
}

TEST_P(Matching, LengthsAroundEachEdge) {
  const Sample sample = walk(5000);
  for (const size_t length : {2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33}) {
    for (const size_t band : {0, 1, 40}) check(sample, length, Scale::kZscore, band);
  }
}

TEST_P(Matching, BandsAroundEachEdge) {
  for (const size_t edge : {32, 64, 128, 256, 512}) {
    for (const size_t band : {edge - 2, edge - 1, edge}) {
      const Values pattern = make_values(Shape::kWalk, edge + 20, random_);
      check_search({.device = GetParam(), .may_decline = band == 512},
                   walk(pattern.size() + 4096 / edge), pattern, Scale::kZscore, band, random_);
    }
  }
}

TEST_P(Matching, PruningLosesNoWarpedWindow) {
  check(walk(12'000), 70, Scale::kZscore, 7);
  check(walk(6000), 90, Scale::kNone, 36);
}

TEST_P(Matching, ValuesAtBothEndsOfTheRange) {
  for (const double size : {1e-280, 1e295}) {
    Values values = make_values(Shape::kWalk, 500, random_);
    for (double& value : values) value *= size;
    check(Sample({values}), 12, Scale::kZscore, 0);
  }
}

TEST_P(Matching, CopiesOfAShapeTieAndComeInOrder) {
  const Values shape = make_values(Shape::kNoise, 50, random_);
  Values values;
  for (int copy = 0; copy < 400; ++copy) {
    for (const double value : shape) values.push_back(value * (1 + copy % 7) - copy % 5);
  }
  const Sample sample({values});
  const std::vector<Match> expected{{0, 0}, {0, 50}, {0, 100}};
  for (const size_t band : {0, 5}) {
    EXPECT_EQ(run_search({GetParam()}, sample, query_for(shape, Scale::kZscore, band, 13, 3, 0)),
              expected);
  }
}

TEST_P(Matching, ThreadsSlicesAndMemoryChangeNothing) {
  const Sample sample = walk(100'000);
  const Values pattern = make_values(Shape::kWalk, 40, random_);
  for (const size_t band : {0, 4}) {
    const MatchQuery query = query_for(pattern, Scale::kZscore, band, 10, 30);
    const std::vector<Match> expected = run_search({On::kCpu, {.threads = 1}}, sample, query);
    ASSERT_EQ(expected.size(), 30U);
    EXPECT_EQ(run_search({GetParam(), {.threads = 5, .slice_bytes = 64 * kKiB}}, sample, query),
              expected);
    for (const size_t bytes : {kKiB, kMiB}) {
      const test::ScopedLimit limit(test::gpu_memory(), bytes);
      EXPECT_EQ(run_search({.device = GetParam(), .may_decline = bytes == kKiB}, sample, query),
                expected);
    }
  }
}

TEST_ON_EACH_DEVICE(Matching);

TEST(MatchingOnTheCpu, EveryInstructionSet) {
  std::mt19937 random(4);
  const Sample sample({make_values(Shape::kGaps, 5000, random)});
  const Values pattern = make_values(Shape::kWalk, 21, random);
  test::for_every_instruction_set([&] {
    for (const size_t band : {0, 4})
      check_search({}, sample, pattern, Scale::kZscore, band, random);
  });
}

}  // namespace
}  // namespace pgp::series
