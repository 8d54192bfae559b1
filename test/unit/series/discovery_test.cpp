// Anomalies and motifs against their definitions, on series with holes, NULLs and flat stretches.
#include "core/series/discovery.h"

#include <map>
#include <set>

#include "cpu/families.h"
#include "series/fixture.h"
#include "support/instruction_sets.h"

namespace pgp::series {
namespace {

using Times = std::vector<std::vector<int64_t>>;

struct Readings {
  Times times;
  Sample sample;
};

Readings random_readings(std::mt19937& random) {
  constexpr std::array kUsedShapes{Shape::kWalk, Shape::kNoise, Shape::kPlateaus, Shape::kGaps,
                                   Shape::kFewValues};
  std::vector<Shape> shapes(random() % 3 == 0 ? 2 : 1);
  for (Shape& shape : shapes) shape = kUsedShapes[random() % kUsedShapes.size()];
  std::vector<size_t> lengths(1 + random() % 5);
  for (size_t& length : lengths) length = random() % (random() % 4 == 0 ? 350 : 60);
  Sample plain = Sample::of(shapes, lengths, random);
  Times times;
  for (Values& values : plain.series) {
    const int64_t step = 2 + 4 * (random() % 2);
    int64_t time = -50;
    times.emplace_back();
    for (double& value : values) {
      time += random() % 12 == 0 ? 1 + random() % (4 * step) : random() % 90 == 0 ? 300 : step;
      times.back().push_back(time);
      if (random() % 25 == 0) value = NAN;
    }
  }
  return {times, Sample(plain.series, plain.more_channels, times)};
}

double step_of(const std::vector<int64_t>& times, const Clock& clock) {
  if (clock.step) return static_cast<double>(clock.step->parts) / clock.step->parts_per_unit;
  std::map<int64_t, int> counts;
  for (size_t i = 1; i < times.size(); ++i) ++counts[times[i] - times[i - 1]];
  if (counts.empty()) return 0;
  return std::ranges::max_element(counts, [](auto a, auto b) { return a.second < b.second; })
      ->first;
}

// The windows of series with a point for every step, named by their first points in the sample.
class ClockOracle {
 public:
  ClockOracle(const Readings& readings, const DiscoveryOptions& options) : options_(options) {
    std::vector<std::vector<Values>> given = readings.sample.more_channels;
    given.insert(given.begin(), readings.sample.series);
    std::vector<std::vector<Values>> filled(given.size());
    std::vector<std::vector<Position>> sources(readings.times.size());  // kNoCode if missing
    for (Code series = 0; series < sources.size(); ++series) {
      const std::vector<int64_t>& times = readings.times[series];
      const double step = step_of(times, options.clock);
      const Position begin = readings.sample.set->begin(series);
      std::vector<Position>& own = sources[series];
      for (size_t i = 0; i < times.size(); ++i) {
        const double difference = i > 0 ? times[i] - times[i - 1] : 0;
        if (step > 0 && difference >= 1.5 * step)
          own.insert(own.end(), std::lround(difference / step) - 1, kNoCode);
        const bool is_null = std::ranges::any_of(
            given, [&](auto& channel) { return std::isnan(channel[series][i]); });
        own.push_back(is_null ? kNoCode : begin + i);
      }
      for (size_t channel = 0; channel < given.size(); ++channel) {
        Values& values = filled[channel].emplace_back(own.size(), NAN);
        std::optional<size_t> last;
        for (size_t i = 0; i < own.size(); ++i) {
          if (own[i] == kNoCode) continue;
          values[i] = given[channel][series][own[i] - begin];
          for (size_t j = last.value_or(i) + 1; j < i && i - *last - 1 <= options.clock.max_fill;
               ++j) {
            values[j] = values[*last] + (values[i] - values[*last]) * (j - *last) / (i - *last);
          }
          last = i;
        }
      }
    }
    const Sample clocked(filled[0], {filled.begin() + 1, filled.end()});
    for (PlainWindow& window : windows_of(clocked, options.length, options.scale)) {
      const Position* own = &sources[window.series][window.start];
      if (own[0] == kNoCode || own[options.length - 1] == kNoCode) continue;
      last_of[own[0]] = own[options.length - 1];
      window.position = own[0];
      windows.emplace(own[0], std::move(window));
    }
    for (const auto& [position, window] : windows) {
      for (const auto& [other_position, other] : windows) {
        if (!competes(window, other) || overlaps(window, other)) continue;
        const double distance = euclidean(window.values, other.values);
        double& least = nearest.try_emplace(position, distance).first->second;
        least = std::min(least, distance);
      }
    }
  }

  bool competes(const PlainWindow& a, const PlainWindow& b) const {
    return !options_.per_series || a.series == b.series;
  }
  bool overlaps(const PlainWindow& a, const PlainWindow& b) const {
    return overlap(a, b, options_.length - 1);
  }
  bool is_free(const PlainWindow& window) const {
    return std::ranges::none_of(taken,
                                [&](const PlainWindow* other) { return overlaps(window, *other); });
  }
  void take(const Finding& row) {
    const PlainWindow& window = windows.at(row.first);
    EXPECT_EQ(row.series, window.series);
    EXPECT_EQ(row.last, last_of.at(row.first));
    EXPECT_TRUE(is_free(window));
    taken.push_back(&window);
  }

  std::map<Position, PlainWindow> windows;
  std::map<Position, Position> last_of;
  std::map<Position, double> nearest;  // the distance, for the windows that have one
  std::vector<const PlainWindow*> taken;

 private:
  DiscoveryOptions options_;
};

// Distances that are nearer to each other than this may come in either order.
constexpr double kTie = 1e-5;

// The rows of each series, or all in one group.
std::map<size_t, std::vector<Finding>> groups_of(const Findings& found, const ClockOracle& oracle,
                                                 bool per_series) {
  std::map<size_t, std::vector<Finding>> groups;
  for (const auto& [position, window] : oracle.windows) groups[per_series ? window.series : 0];
  for (const Finding& row : found.rows) groups.at(per_series ? row.series : 0).push_back(row);
  EXPECT_TRUE(!per_series || std::ranges::is_sorted(found.rows, {}, &Finding::series));
  return groups;
}

void check_anomalies(const Findings& found, ClockOracle oracle, const DiscoveryOptions& options) {
  for (const auto& [group, rows] : groups_of(found, oracle, options.per_series)) {
    ASSERT_LE(rows.size(), options.k);
    for (size_t rank = 0; rank < options.k; ++rank) {
      double farthest = -1;
      for (const auto& [position, distance] : oracle.nearest) {
        const PlainWindow& window = oracle.windows.at(position);
        if ((!options.per_series || window.series == group) && oracle.is_free(window))
          farthest = std::max(farthest, distance);
      }
      ASSERT_EQ(rank == rows.size(), farthest < 0);
      if (rank == rows.size()) break;
      const Finding& row = rows[rank];
      const PlainWindow& window = oracle.windows.at(row.first);
      const PlainWindow& named = oracle.windows.at(row.nearest);
      ASSERT_EQ(row.rank, rank + 1);
      ASSERT_NEAR(row.distance, farthest, kTie);
      ASSERT_NEAR(row.distance, oracle.nearest.at(row.first), kTie);
      ASSERT_NEAR(row.distance, euclidean(window.values, named.values), 1e-8);
      ASSERT_TRUE(oracle.competes(window, named) && !oracle.overlaps(window, named));
      oracle.take(row);
    }
  }
}

// The free windows whose nearest is free too, with the distances to those. A window with several
// nearest counts if they all are, or under `any` if one is.
std::map<Position, double> motif_candidates(const ClockOracle& oracle, std::optional<size_t> series,
                                            bool any) {
  std::map<Position, double> candidates;
  for (const auto& [position, distance] : oracle.nearest) {
    const PlainWindow& window = oracle.windows.at(position);
    if (series.value_or(window.series) != window.series || !oracle.is_free(window)) continue;
    std::array<bool, 2> has_nearest{};  // by whether it is free
    for (const auto& [other_position, other] : oracle.windows) {
      if (oracle.competes(window, other) && !oracle.overlaps(window, other) &&
          euclidean(window.values, other.values) <= distance + kTie) {
        has_nearest[oracle.is_free(other)] = true;
      }
    }
    if (any ? has_nearest[true] : !has_nearest[false]) candidates[position] = distance;
  }
  return candidates;
}

void check_motifs(const Findings& found, ClockOracle oracle, const DiscoveryOptions& options,
                  std::optional<double> given_radius) {
  for (const auto& [group, rows] : groups_of(found, oracle, options.per_series)) {
    const auto series = options.per_series ? std::optional(group) : std::nullopt;
    auto row = rows.begin();
    for (size_t motif = 1; motif <= options.k; ++motif) {
      const std::map<Position, double> certain = motif_candidates(oracle, series, false);
      ASSERT_TRUE(row != rows.end() || certain.empty());
      if (row == rows.end()) break;
      ASSERT_EQ(std::pair(row->rank, row->distance), std::pair(static_cast<uint32_t>(motif), 0.0));
      ASSERT_TRUE(motif_candidates(oracle, series, true).contains(row->first));
      const PlainWindow& first = oracle.windows.at(row->first);
      const double own = oracle.nearest.at(row->first);
      for (const auto& [position, distance] : certain) ASSERT_LE(own, distance + kTie);
      const double radius = given_radius.value_or(2 * own);
      for (oracle.take(*row++);; oracle.take(*row++)) {
        double least = HUGE_VAL;
        for (const auto& [position, window] : oracle.windows) {
          if (oracle.competes(first, window) && oracle.is_free(window))
            least = std::min(least, euclidean(first.values, window.values));
        }
        if (row == rows.end() || row->rank != motif) {
          ASSERT_GT(least, std::max(radius - kTie, 0.0));
          break;
        }
        ASSERT_NEAR(row->distance, least, 1e-8);
        ASSERT_NEAR(row->distance, euclidean(first.values, oracle.windows.at(row->first).values),
                    1e-8);
        ASSERT_LE(row->distance, radius + kTie);
      }
    }
    ASSERT_TRUE(row == rows.end());
  }
}

Findings discover(test::On device, const Sample& sample, const DiscoveryOptions& options,
                  bool motifs, std::optional<double> radius = {}) {
  test::TestCall call(device);
  Processors<Processor> processors = processors_for(call);
  Findings found = motifs ? find_motifs(call, processors, cpu::bound_series_windows, *sample.set,
                                        options, radius)
                          : find_anomalies(call, processors, *sample.set, options);
  expect_device({device}, call);
  return found;
}

// Returns the rows that it has checked.
size_t check_seed(test::On device, unsigned seed) {
  SCOPED_TRACE(seed);
  std::mt19937 random(seed);
  const Readings readings = random_readings(random);
  DiscoveryOptions options{2 + random() % 14,
                           random() % 3 == 0 ? Scale::kNone : Scale::kZscore,
                           1 + random() % 4,
                           random() % 3 != 0,
                           {.max_fill = random() % 6}};
  if (random() % 3 == 0) options.clock.step = Step{random() % 3 * 5, 1 + random() % 2};
  const auto radius = random() % 2 == 0 ? std::optional(random() % 30 / 7.1) : std::nullopt;
  const ClockOracle oracle(readings, options);
  const Findings anomalies = discover(device, readings.sample, options, false);
  check_anomalies(anomalies, oracle, options);
  const Findings motifs = discover(device, readings.sample, options, true, radius);
  check_motifs(motifs, oracle, options, radius);

  std::set<size_t> with_windows;
  std::set<size_t> with_nearest;
  for (const auto& [position, window] : oracle.windows) {
    with_windows.insert(window.series);
    if (oracle.nearest.contains(position)) with_nearest.insert(window.series);
  }
  EXPECT_EQ(anomalies.shortfall.series_with_windows, with_windows.size());
  EXPECT_EQ(anomalies.shortfall.series_with_nearest, with_nearest.size());
  return anomalies.rows.size() + motifs.rows.size();
}

class Discovering : public OnEachDevice {};

TEST_P(Discovering, AgreesWithTheDefinitions) {
  size_t rows = 0;
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) rows += check_seed(GetParam(), seed);
  EXPECT_GT(rows, 3000U);
}

TEST_P(Discovering, TheEarlierOfEqualsIsTaken) {
  Values values;
  for (int i = 0; i < 40; ++i) values.push_back(i % 10 * (i % 10));
  const Sample sample({values, Values(12, 7.0)});
  const auto firsts = [&](bool motifs) {
    std::vector<Position> positions;
    for (const Finding& row : discover(GetParam(), sample, {4, Scale::kZscore, 2}, motifs).rows)
      positions.push_back(row.first);
    return positions;
  };
  EXPECT_EQ(firsts(false), (std::vector<Position>{0, 4, 41, 45}));
  EXPECT_EQ(firsts(true), (std::vector<Position>{0, 10, 20, 30, 4, 14, 24, 34, 41, 45, 49}));
}

TEST_P(Discovering, ManySeriesGiveTheRowsOfEachAlone) {
  std::vector<size_t> lengths(400);
  for (size_t& length : lengths) length = random_() % 200;
  lengths[77] = 5000;
  const Sample fleet = Sample::of({Shape::kGaps}, lengths, random_);
  const DiscoveryOptions options{16, Scale::kZscore, 3, true, {.max_fill = 1}};
  for (const bool motifs : {false, true}) {
    const Findings all = discover(GetParam(), fleet, options, motifs);
    const Finding* row = all.rows.begin();
    for (Code series = 0; series < lengths.size(); ++series) {
      const Findings alone =
          discover(test::On::kCpu, Sample({fleet.series[series]}), options, motifs);
      for (const Finding& own : alone.rows) {
        ASSERT_NE(row, all.rows.end());
        ASSERT_EQ(row->first, fleet.set->begin(series) + own.first);
        ASSERT_NEAR(row++->distance, own.distance, 1e-9);
      }
    }
    EXPECT_EQ(row, all.rows.end());
  }
}

TEST_ON_EACH_DEVICE(Discovering);

TEST(DiscoveringOnTheCpu, EveryInstructionSet) {
  test::for_every_instruction_set([] {
    for (unsigned seed = 1000; seed < 1010; ++seed) check_seed(test::On::kCpu, seed);
  });
}

TEST(ClockedSeries, AHoleOfAnyLengthIsOnePoint) {
  test::TestCall call;
  const Sample sample({{1, 2, 3, 9}}, {}, {{INT64_MIN, INT64_MIN + 1, INT64_MAX - 3, INT64_MAX}});
  const ClockedSeries clocked(call, *sample.set, {.max_fill = 1000});
  const std::span<const double> values = clocked.values.values();
  ASSERT_EQ(values.size(), 8U);
  EXPECT_TRUE(std::isnan(values[2]));
  EXPECT_EQ(Values(&values[3], &values[7]), (Values{3, 5, 7, 9}));
  EXPECT_EQ(clocked.longest_stretch, 4U);
}

}  // namespace
}  // namespace pgp::series
