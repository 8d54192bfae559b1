#include "series/fixture.h"

#include "cpu/families.h"
#include "cuda/families.h"

namespace pgp::series {

void expect_device(const Where& where, const Call& call) {
  if (where.device == test::On::kCpu || where.may_decline) return;
  for (const std::string& kernel : call.kernels()) {
    EXPECT_TRUE(kernel.starts_with("warp_") || kernel.starts_with("thread_")) << kernel;
  }
}

Values make_values(Shape shape, size_t count, std::mt19937& random) {
  std::normal_distribution<double> normal;
  const auto one_in = [&](unsigned many) { return random() % many == 0; };
  Values values;
  double level = 0;
  double size = 1;
  bool is_flat = false;
  for (size_t i = 0; i < count; ++i) {
    const auto time = static_cast<double>(i);
    const double noise = normal(random);
    is_flat = is_flat != one_in(40);
    if (shape != Shape::kPlateaus || !is_flat) level += noise;
    if (one_in(60)) size = std::pow(10, static_cast<double>(random() % 200) - 100);
    const auto value = [&]() -> double {
      switch (shape) {
        case Shape::kNoise:
          return noise;
        case Shape::kLargeOffset:
          return 1e15 + level;
        case Shape::kSpikes:
          return one_in(90) ? noise * std::pow(10, random() % (one_in(4) ? 140 : 14)) : level;
        case Shape::kEchoes:
          if (i % 291 == 280) return std::pow(10, 3 + random() % 8);
          return i < 97 ? level : values[i % 97] + 1e-3 * size / (size + 1) * noise;
        case Shape::kBursts:
          return size * noise;
        case Shape::kGaps:
          return one_in(70) ? NAN : level;
        case Shape::kFewValues:
          return static_cast<double>(random() % 2);
        case Shape::kRamp:
          return time / 10;
        case Shape::kDecay:
          return noise * std::exp(-std::fmod(time, 900) / 3);
        default:
          return level;
      }
    };
    values.push_back(value());
  }
  return values;
}

Sample::Sample(std::vector<Values> given, std::vector<std::vector<Values>> more,
               const std::vector<std::vector<int64_t>>& times)
    : series(std::move(given)), more_channels(std::move(more)) {
  test::TestCall call;
  std::vector<Point> points;
  Values rows;
  for (Code code = 0; code < series.size(); ++code) {
    for (size_t i = 0; i < series[code].size(); ++i) {
      const auto number = static_cast<int64_t>(points.size());
      points.push_back({times.empty() ? number : times[code][i],
                        more_channels.empty() ? series[code][i] : number, code});
      rows.push_back(series[code][i]);
      for (const auto& channel : more_channels) rows.push_back(channel[code][i]);
    }
  }
  set = std::make_unique<SeriesSet>(call, points, series.size(), std::span<const uint64_t>(),
                                    1 + more_channels.size(), rows);
}

Sample Sample::of(const std::vector<Shape>& shapes, const std::vector<size_t>& lengths,
                  std::mt19937& random) {
  std::vector<std::vector<Values>> channels;
  for (const Shape shape : shapes) {
    channels.emplace_back();
    for (const size_t length : lengths)
      channels.back().push_back(make_values(shape, length, random));
  }
  return Sample(channels[0], {channels.begin() + 1, channels.end()});
}

std::vector<PlainWindow> windows_of(const Sample& sample, size_t length, Scale scale) {
  std::vector<PlainWindow> windows = windows_of(sample.series, length, scale);
  for (const auto& channel : sample.more_channels) {
    const std::vector<PlainWindow> more = windows_of(channel, length, scale);
    std::vector<PlainWindow> in_both;
    for (PlainWindow& window : windows) {
      const auto same = std::ranges::lower_bound(more, window.position, {}, &PlainWindow::position);
      if (same == more.end() || same->position != window.position) continue;
      window.values.insert(window.values.end(), same->values.begin(), same->values.end());
      window.deviation = std::hypot(window.deviation, same->deviation);
      in_both.push_back(std::move(window));
    }
    windows = std::move(in_both);
  }
  return windows;
}

std::vector<PlainWindow> windows_of(const std::vector<Values>& series, size_t length, Scale scale) {
  std::vector<PlainWindow> windows;
  size_t begin = 0;
  for (size_t code = 0; code < series.size(); begin += series[code++].size() + 1) {
    for (size_t start = 0; start + length <= series[code].size(); ++start) {
      Values values(&series[code][start], &series[code][start] + length);
      if (std::ranges::any_of(values, [](double x) { return std::isnan(x); })) continue;
      const long double first = values[0];
      long double mean = 0;
      long double squares = 0;
      for (const double x : values) mean += (x - first) / length;
      for (const double x : values) squares += (x - first - mean) * (x - first - mean);
      const long double deviation = std::sqrt(squares / length);
      if (scale == Scale::kZscore) {
        for (double& x : values) x = deviation == 0 ? 0 : (x - first - mean) / deviation;
      }
      windows.push_back({code, start, static_cast<Position>(begin + start),
                         static_cast<double>(deviation), std::move(values)});
    }
  }
  return windows;
}

bool overlap(const PlainWindow& left, const PlainWindow& right, size_t exclusion) {
  return left.series == right.series &&
         std::max(left.start, right.start) - std::min(left.start, right.start) <= exclusion;
}

double euclidean(const Values& left, const Values& right) {
  double sum = 0;
  for (size_t i = 0; i < left.size(); ++i) sum += (left[i] - right[i]) * (left[i] - right[i]);
  return std::sqrt(sum);
}

double warped(const Values& left, const Values& right, size_t band, size_t channels) {
  const size_t length = left.size() / channels;
  // Cell (i, j) is at j + 1 of row i.
  Values above(length + 1, HUGE_VAL);
  Values row(length + 1);
  above[0] = 0;
  for (size_t i = 0; i < length; ++i) {
    std::ranges::fill(row, HUGE_VAL);
    for (size_t j = i - std::min(i, band); j < length && j <= i + band; ++j) {
      row[j + 1] = std::min({above[j], above[j + 1], row[j]});
      for (size_t first = 0; first < left.size(); first += length) {
        const double difference = left[first + i] - right[first + j];
        row[j + 1] += difference * difference;
      }
    }
    std::swap(above, row);
  }
  return std::sqrt(above[length]);
}

double precision_of(double distance, size_t length) {
  return std::max(1e-10 * distance, 2e-10 * std::sqrt(length));
}

Processors<Processor> processors_for(Call& call) {
  const auto make_gpu = [&] { return gpu::make_series_processor(call); };
  return {call, [&] { return cpu::make_series_processor(call); }, make_gpu};
}

std::vector<Match> run_search(const Where& where, const Sample& sample, const MatchQuery& query) {
  test::TestCall call(where.device, where.settings);
  Processors<Processor> processors = processors_for(call);
  const Buffer<Match> found = find_matches(call, processors, *sample.set, query);
  expect_device(where, call);
  return {found.begin(), found.end()};
}

std::vector<ProfileEntry> run_profile(const Where& where, const Sample& sample, const Sample* other,
                                      const ProfileOptions& options) {
  test::TestCall call(where.device, where.settings);
  Processors<Processor> processors = processors_for(call);
  const Buffer<ProfileEntry> found =
      profile_of(call, processors, *sample.set, other ? other->set.get() : nullptr, options);
  expect_device(where, call);
  return {found.begin(), found.end()};
}

}  // namespace pgp::series
