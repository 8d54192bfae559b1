#include "series/fixture.h"
#include "support/instruction_sets.h"

namespace pgp::series {

bool operator==(const ProfileEntry& left, const ProfileEntry& right) {
  return left.position == right.position && left.nearest == right.nearest &&
         left.distance == right.distance;
}

namespace {

using test::On;

// Compares every `stride`-th window with all others.
void check_profile(const Where& where, const Sample& sample, const Sample* other,
                   const ProfileOptions& options, size_t stride = 1) {
  const auto [length, scale, exclusion, per_series] = options;
  SCOPED_TRACE(testing::Message() << "length " << length << ", scale " << static_cast<int>(scale)
                                  << ", exclusion " << exclusion << ", "
                                  << sample.set->values().size() << " points");
  const std::vector<PlainWindow> rows = windows_of(sample, length, scale);
  const std::vector<PlainWindow> columns = other ? windows_of(*other, length, scale) : rows;
  const std::vector<ProfileEntry> found = run_profile(where, sample, other, options);
  ASSERT_EQ(found.size(), rows.size());
  for (size_t i = 0; i < rows.size(); i += stride) {
    ASSERT_EQ(found[i].position, rows[i].position);
    const PlainWindow* named = nullptr;
    const PlainWindow* nearest = nullptr;
    double least = HUGE_VAL;
    for (const PlainWindow& column : columns) {
      if (!other && overlap(rows[i], column, exclusion)) continue;
      if (per_series && column.series != rows[i].series) continue;
      if (column.position == found[i].nearest) named = &column;
      if (const double distance = euclidean(rows[i].values, column.values); distance < least) {
        least = distance;
        nearest = &column;
      }
    }
    ASSERT_EQ(std::isinf(found[i].distance), nearest == nullptr) << "row " << i;
    if (nearest == nullptr) continue;
    ASSERT_NE(named, nullptr) << "row " << i;
    const double exact = euclidean(rows[i].values, named->values);
    ASSERT_NEAR(found[i].distance, exact, precision_of(exact, length)) << "row " << i;
    const double unit = scale == Scale::kZscore ? 1 : rows[i].deviation;
    ASSERT_LE(exact - least, std::max(1e-4 * unit * std::sqrt(length), 1e-6 * least))
        << "row " << i;
  }
  if (where.device == On::kGpu) {
    ASSERT_EQ(found, run_profile({}, sample, other, options));
  }
}

class Profile : public OnEachDevice {
 protected:
  void check(const Sample& sample, const Sample* other, const ProfileOptions& options,
             size_t stride = 1) {
    check_profile({GetParam()}, sample, other, options, stride);
  }
  Sample walk(size_t count) { return Sample({make_values(Shape::kWalk, count, random_)}); }
};

TEST_P(Profile, EveryShapeOfData) {
  for (int shape = 0; shape < kShapes; ++shape) {
    SCOPED_TRACE(shape);
    const auto make = [&](size_t count) { return make_values(Shape{shape}, count, random_); };
    const Sample sample({make(700), make(7), {}, make(24), make(200)});
    const Sample other({make(300), make(40)});
    for (const Scale scale : {Scale::kZscore, Scale::kNone}) {
      for (const size_t length : {3, 24}) {
        check(sample, nullptr, {length, scale, length / 3});
        check(sample, &other, {length, scale, 0});
      }
    }
  }
}

TEST_P(Profile, ChannelsOfEveryShape) {
  for (int shape = 0; shape < kShapes; ++shape) {
    SCOPED_TRACE(shape);
    std::vector<Shape> shapes{Shape{shape}, Shape::kPlateaus};
    if (shape % 2 == 0) shapes.push_back(Shape{(shape + 7) % kShapes});
    const Sample sample = Sample::of(shapes, {500, 7, 0, 24, 200}, random_);
    const Sample other = Sample::of(shapes, {300, 40}, random_);
    for (const Scale scale : {Scale::kZscore, Scale::kNone}) {
      for (const size_t length : {3, 24}) {
        check(sample, nullptr, {length, scale, length / 3, length == 3});
        check(sample, &other, {length, scale, 0});
      }
    }
  }
}

TEST_P(Profile, ManyChannelsAndSeveralBlocks) {
  check(Sample::of(std::vector(40, Shape::kPlateaus), {300}, random_), nullptr,
        {9, Scale::kZscore, 8});
  const Sample sample = Sample::of({Shape::kEchoes, Shape::kEchoes}, {9000}, random_);
  check(sample, nullptr, {32, Scale::kZscore, 8}, 41);
}

TEST_P(Profile, EachSeriesByItself) {
  for (int shape = 0; shape < kShapes; ++shape) {
    SCOPED_TRACE(shape);
    std::vector<size_t> lengths{700, 0, 11, 12, 23, 24, 25, 279, 280};
    for (int i = 0; i < 20; ++i) lengths.push_back(random_() % 60);
    const Sample sample = Sample::of({Shape{shape}}, lengths, random_);
    for (const Scale scale : {Scale::kZscore, Scale::kNone})
      check(sample, nullptr, {12, scale, 11, true});
  }
  check(Sample::of({Shape::kWalk}, {50, 4200, 9000, 50}, random_), nullptr,
        {8, Scale::kZscore, 7, true}, 23);
}

TEST_P(Profile, WindowCountsAroundEachEdge) {
  for (const size_t edge : {1, 8, 64, 128, 256, 512}) {
    for (const size_t windows : {edge - 1, edge, edge + 1, edge + 2}) {
      const Sample sample = walk(windows + 5);
      const Sample other = walk(262);
      for (const Scale scale : {Scale::kZscore, Scale::kNone}) {
        check(sample, nullptr, {6, scale, 0});
        check(sample, &other, {6, scale, 0});
        check(other, &sample, {6, scale, 0});
      }
    }
  }
}

TEST_P(Profile, RowsAroundTheEdgeOfABlock) {
  const Sample few = walk(300);
  for (const size_t windows : {4095, 4096, 4097, 8193}) {
    const Sample sample = walk(windows + 7);
    check(sample, nullptr, {8, Scale::kZscore, 2}, windows == 4097 ? 1 : 31);
    check(sample, &few, {8, Scale::kZscore, 0});
  }
}

TEST_P(Profile, LengthsAroundEachEdge) {
  const Sample sample = walk(450);
  for (const size_t length : {2, 7, 8, 9, 31, 32, 33, 63, 64, 65, 129, 449, 450, 451}) {
    check(sample, nullptr, {length, Scale::kZscore, length / 4});
  }
}

TEST_P(Profile, TheLongestWindow) {
  const Sample sample({make_values(Shape::kLargeOffset, kLongestWindow + 5, random_)});
  check(sample, nullptr, {kLongestWindow, Scale::kZscore, 1});
}

TEST_P(Profile, ExclusionHoldsWithinASeriesOnly) {
  std::vector<Values> series;
  for (const size_t count : {400, 10, 11, 600}) {
    series.push_back(make_values(Shape::kPlateaus, count, random_));
  }
  const Sample several(series);
  const Sample one({series.back()});
  for (const size_t exclusion : {0, 255, 256, 500, INT32_MAX}) {
    for (const Sample* sample : {&several, &one}) {
      check(*sample, nullptr, {10, Scale::kZscore, exclusion});
    }
  }
}

TEST_P(Profile, SeriesOfOneWindowEach) {
  std::vector<Values> series(600);
  for (Values& values : series) values = make_values(Shape::kWalk, 40, random_);
  check(Sample(series), nullptr, {40, Scale::kZscore, 10});
}

TEST_P(Profile, ManySeriesOfAFewShortWindows) {
  for (const size_t length : {3, 4, 9, 16, 17, 32}) {
    std::vector<size_t> lengths(200);
    for (size_t& points : lengths) points = length - 1 + random_() % 5;
    const std::vector<Shape> shapes(length % 2 + 1, Shape::kWalk);
    const Sample sample = Sample::of(shapes, lengths, random_);
    const Sample other = Sample::of(shapes, {length + 90}, random_);
    for (const Scale scale : {Scale::kZscore, Scale::kNone}) {
      check(sample, nullptr, {length, scale, 1});
      check(other, &sample, {length, scale, 0});
    }
  }
}

// Without restarts, what such a spike leaves in the running sums would hide the differences.
TEST_P(Profile, NearCopiesAreToldApartAfterASpike) {
  const Sample sample({make_values(Shape::kEchoes, 6000, random_)});
  for (const Scale scale : {Scale::kZscore, Scale::kNone})
    check(sample, nullptr, {32, scale, 8}, 13);
}

TEST_P(Profile, ValuesAtBothEndsOfTheRange) {
  Values values = make_values(Shape::kWalk, 600, random_);
  for (size_t i = 0; i < values.size(); ++i) values[i] *= i / 100 % 2 == 0 ? 1e-280 : 1e295;
  check(Sample({values}), nullptr, {12, Scale::kZscore, 3});
}

TEST_P(Profile, OfExactCopiesTheFirstIsNamed) {
  const Values period = make_values(Shape::kWalk, 50, random_);
  Values values;
  for (size_t i = 0; i < 5000; ++i) values.push_back(period[i % 50]);
  for (const Scale scale : {Scale::kZscore, Scale::kNone}) {
    for (const ProfileEntry& entry :
         run_profile({GetParam()}, Sample({values}), nullptr, {20, scale, 5})) {
      ASSERT_EQ(entry.distance, 0);
      ASSERT_EQ(entry.nearest, entry.position < 50 ? entry.position + 50 : entry.position % 50);
    }
  }
}

TEST_P(Profile, ThreadsAndMemoryChangeNothing) {
  // On the GPU, the few walkers that a small limit allows have to pause.
  const Sample sample({make_values(Shape::kSpikes, 20'000, random_)});
  const ProfileOptions options{30, Scale::kZscore, 8};
  const auto expected = run_profile({On::kCpu, {.threads = 1}}, sample, nullptr, options);
  EXPECT_EQ(run_profile({GetParam(), {.threads = 5}}, sample, nullptr, options), expected);
  if (GetParam() == On::kCpu) return;
  for (const size_t bytes : {kKiB, 2600 * kKiB}) {
    const test::ScopedLimit limit(test::gpu_memory(), bytes);
    EXPECT_EQ(
        run_profile({.device = On::kGpu, .may_decline = bytes == kKiB}, sample, nullptr, options),
        expected);
  }
}

TEST_P(Profile, CanBeCancelled) {
  const Sample sample = walk(400'000);
  test::TestCall call(GetParam());
  Processors<Processor> processors = processors_for(call);
  call.cancel_after(3000);
  EXPECT_THROW(profile_of(call, processors, *sample.set, nullptr, {2000, Scale::kNone, 0}),
               test::Cancelled);
}

TEST_ON_EACH_DEVICE(Profile);

TEST(ProfileOnTheGpu, AWalkOfManyLaunchesGivesTheBitsOfTheCpu) {
  SKIP_WITHOUT_GPU();
  std::mt19937 random(8);
  const Sample sample(
      {make_values(Shape::kWalk, 200'000, random), make_values(Shape::kSpikes, 9000, random)});
  for (const Scale scale : {Scale::kZscore, Scale::kNone}) {
    EXPECT_EQ(run_profile({On::kGpu}, sample, nullptr, {100, scale, 25}),
              run_profile({On::kCpu, {.threads = 16}}, sample, nullptr, {100, scale, 25}));
  }
}

TEST(ProfileOnTheGpu, ChannelsOverManyLaunchesGiveTheBitsOfTheCpu) {
  SKIP_WITHOUT_GPU();
  std::mt19937 random(10);
  const Sample sample = Sample::of({Shape::kWalk, Shape::kPlateaus}, {90'000, 9000}, random);
  const ProfileOptions options{50, Scale::kZscore, 12};
  EXPECT_EQ(run_profile({On::kGpu}, sample, nullptr, options),
            run_profile({On::kCpu, {.threads = 16}}, sample, nullptr, options));
}

TEST(ProfileOnTheGpu, AWalkerPausesWithinARowOfLongSums) {
  SKIP_WITHOUT_GPU();
  std::mt19937 random(9);
  const Sample sample({make_values(Shape::kWalk, 401'000, random)});
  const ProfileOptions options{400'000, Scale::kZscore, 100};
  EXPECT_EQ(run_profile({On::kGpu}, sample, nullptr, options),
            run_profile({}, sample, nullptr, options));
}

TEST(ProfileOnTheCpu, EveryInstructionSet) {
  std::mt19937 random(5);
  const Sample sample({make_values(Shape::kSpikes, 600, random)});
  const Sample channels = Sample::of({Shape::kSpikes, Shape::kPlateaus}, {350, 90}, random);
  test::for_every_instruction_set([&] {
    for (const Scale scale : {Scale::kZscore, Scale::kNone}) {
      check_profile({}, sample, nullptr, {37, scale, 9});
      check_profile({}, channels, nullptr, {37, scale, 9, true});
    }
  });
}

}  // namespace
}  // namespace pgp::series
