// Seeded series, and the definitions of the series functions in their plainest form.
#pragma once

#include <random>
#include <vector>

#include "core/series/match.h"
#include "core/series/profile.h"
#include "support/test_call.h"

namespace pgp::series {

using Values = std::vector<double>;

enum class Shape {
  kWalk,
  kNoise,
  kLargeOffset,  // a few units in the last place of 1e15
  kSpikes,       // of any size up to 1e140
  kEchoes,       // copies of one stretch that differ by little, with a huge spike between them
  kBursts,       // the size changes by many orders
  kPlateaus,     // constant stretches
  kGaps,         // NaN here and there
  kFewValues,    // so that many windows tie
  kRamp,
  kDecay,
};
inline constexpr int kShapes = static_cast<int>(Shape::kDecay) + 1;

Values make_values(Shape shape, size_t count, std::mt19937& random);

// Some series, both as they were given and as a SeriesSet.
struct Sample {
  // `more` has the same series for each further channel. `times` has each series' own, if they are
  // not just positions.
  explicit Sample(std::vector<Values> given, std::vector<std::vector<Values>> more = {},
                  const std::vector<std::vector<int64_t>>& times = {});
  // Series of these lengths, with a channel of each shape.
  static Sample of(const std::vector<Shape>& shapes, const std::vector<size_t>& lengths,
                   std::mt19937& random);

  std::vector<Values> series;
  std::vector<std::vector<Values>> more_channels;
  std::unique_ptr<SeriesSet> set;
};

struct PlainWindow {
  size_t series;
  size_t start;
  Position position;
  double deviation;
  Values values;  // scaled
};

std::vector<PlainWindow> windows_of(const std::vector<Values>& series, size_t length, Scale scale);
// With the values of one channel after the other, and the root of the sum of their variances.
std::vector<PlainWindow> windows_of(const Sample& sample, size_t length, Scale scale);
bool overlap(const PlainWindow& left, const PlainWindow& right, size_t exclusion);
double euclidean(const Values& left, const Values& right);
double warped(const Values& left, const Values& right, size_t band, size_t channels = 1);

// What a distance may be off by.
double precision_of(double distance, size_t length);

// On one device. What the GPU's processor declines fails the test, unless `may_decline`.
struct Where {
  test::On device = test::On::kCpu;
  Settings settings = test::kTestSettings;
  bool may_decline = false;
};

std::vector<Match> run_search(const Where& where, const Sample& sample, const MatchQuery& query);
std::vector<ProfileEntry> run_profile(const Where& where, const Sample& sample, const Sample* other,
                                      const ProfileOptions& options);
Processors<Processor> processors_for(Call& call);
void expect_device(const Where& where, const Call& call);

class OnEachDevice : public testing::TestWithParam<test::On> {
 protected:
  void SetUp() override {
    if (GetParam() == test::On::kGpu) {
      SKIP_WITHOUT_GPU();
    }
  }

  std::mt19937 random_{19};
};

#define TEST_ON_EACH_DEVICE(suite)                                                     \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::Values(test::On::kCpu, test::On::kGpu), \
                           [](const auto& run) { return run.index == 0 ? "Cpu" : "Gpu"; })

}  // namespace pgp::series
