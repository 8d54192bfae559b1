#include "core/match/problem.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

namespace pgp::match {
namespace {

// The statistics of the values that are not missing. Long double holds what would overflow or
// underflow a double.
struct ColumnStatistics {
  size_t count = 0;
  double lowest = kInfinity;
  double highest = -kInfinity;
  double mean = 0;
  long double deviation = 0;  // of the population

  long double range() const { return static_cast<long double>(highest) - lowest; }
};

struct TableStatistics : Derived {
  Buffer<ColumnStatistics> columns;

  size_t host_bytes() const override { return columns.bytes(); }
};

struct Extent {
  size_t count = 0;
  double lowest = kInfinity;
  double highest = -kInfinity;

  void merge(const Extent& other) {
    count += other.count;
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }
};

// A sum of floats depends on their order, and a sum of integers does not. So each value counts as
// a whole number of steps above its column's lowest, with about 2^62 steps to the range.
struct StepSums {
  __uint128_t steps = 0;
  // The upper and the lower 64 bits of the squares, summed apart so that neither overflows.
  __uint128_t upper_squares = 0;
  __uint128_t lower_squares = 0;

  static StepSums of(uint64_t steps) {
    const __uint128_t square = __uint128_t{steps} * steps;
    return {steps, square >> 64, static_cast<uint64_t>(square)};
  }
  void merge(const StepSums& other) {
    steps += other.steps;
    upper_squares += other.upper_squares;
    lower_squares += other.lower_squares;
  }
};

// For each column, the merger of term(column, value) over its values.
template <class Total, class Term>
Buffer<Total> total_columns(Call& call, const Rows& rows, const Term& term) {
  const size_t most_parts = kMiB / sizeof(Total) / std::max(rows.width, 1U);
  const size_t parts = std::clamp<size_t>(std::min(rows.count / 1024, most_parts), 1, 64);
  Buffer<Total> totals(parts * rows.width, Total{});
  call.parallel_for(parts, [&](size_t part, unsigned) {
    Total* own = totals.data() + part * rows.width;
    for (size_t row = rows.count * part / parts; row < rows.count * (part + 1) / parts; ++row) {
      call.check();
      for (size_t column = 0; column < rows.width; ++column) {
        const double value = rows.number(row, column);
        if (!std::isnan(value)) own[column].merge(term(column, value));
      }
    }
  });
  for (size_t i = rows.width; i < totals.size(); ++i) totals[i % rows.width].merge(totals[i]);
  totals.resize(rows.width);
  return totals;
}

// A power of two, so that scaling by it is exact.
long double steps_per_unit(const ColumnStatistics& column) {
  return column.range() > 0 ? std::ldexp(1.0L, 62 - std::ilogb(column.range())) : 1;
}

void set_moments(ColumnStatistics& column, const StepSums& sums) {
  if (column.count == 0) return;
  const long double mean = static_cast<long double>(sums.steps) / column.count;
  const long double squares = std::ldexp(static_cast<long double>(sums.upper_squares), 64) +
                              static_cast<long double>(sums.lower_squares);
  const long double scale = steps_per_unit(column);
  column.mean = static_cast<double>(column.lowest + mean / scale);
  column.deviation = std::sqrt(std::max(0.0L, squares / column.count - mean * mean)) / scale;
}

// No bit of the result depends on the order of the rows or on the number of threads.
std::shared_ptr<TableStatistics> measure_columns(Call& call, const Rows& rows) {
  auto statistics = std::make_shared<TableStatistics>();
  Buffer<ColumnStatistics>& columns = statistics->columns;
  Buffer<long double> scales;
  // Adding 0 turns -0 into 0, so that it does not matter which of the two comes first.
  const auto extent_of = [](size_t, double value) { return Extent{1, value + 0.0, value + 0.0}; };
  for (const Extent& extent : total_columns<Extent>(call, rows, extent_of)) {
    columns.push_back({extent.count, extent.lowest, extent.highest});
    scales.push_back(steps_per_unit(columns.back()));
  }
  const auto sums = total_columns<StepSums>(call, rows, [&](size_t column, double value) {
    const long double offset = static_cast<long double>(value) - columns[column].lowest;
    return StepSums::of(static_cast<int64_t>(offset * scales[column]));
  });
  for (size_t i = 0; i < columns.size(); ++i) set_moments(columns[i], sums[i]);
  return statistics;
}

// Values that lie so few representable numbers apart differ by rounding alone.
template <class Float>
bool is_noise(double lowest, double highest) {
  constexpr int kSteps = 4;
  auto reach = static_cast<Float>(lowest);
  for (int i = 0; i < kSteps; ++i) reach = std::nextafter(reach, std::numeric_limits<Float>::max());
  return highest <= reach;
}

bool is_constant(const ColumnStatistics& column, NumberType type) {
  if (type == NumberType::kReal) return is_noise<float>(column.lowest, column.highest);
  if (type == NumberType::kDouble) return is_noise<double>(column.lowest, column.highest);
  return column.lowest == column.highest;
}

ColumnFit fit_column(const ColumnStatistics& column, NumberType type, const MetricOptions& options,
                     bool skips_missing) {
  const double missing = std::nan("");
  if (column.count == 0) return {.fill = skips_missing ? missing : 0, .spread = kInfinity};
  const double fill = skips_missing ? missing : column.mean;
  const bool is_gower = options.metric == Metric::kGower;
  if (!is_gower && options.scale == Scale::kNone) return {.fill = fill};

  const double factor = column.highest >= 1 || column.lowest <= -1 ? 0.5 : 1;
  const bool by_range = is_gower || options.scale == Scale::kRange;
  const auto spread = static_cast<double>((by_range ? column.range() : column.deviation) * factor);
  if (spread > 0 && !is_constant(column, type)) {
    return {fill, by_range ? column.lowest : column.mean, factor, spread};
  }
  return {fill, column.mean, factor, is_gower ? kInfinity : factor,
          static_cast<double>(column.range())};
}

}  // namespace

Space::Space(const MetricOptions& options, bool table_is_double)
    : metric_(options.metric),
      smoothing_(options.smoothing),
      scale_(options.scale),
      rounds_queries_(!table_is_double) {}

Space::Space(Call& call, const MetricOptions& options, const FeatureTable& table,
             bool queries_incomplete)
    : Space(options, table.is_double) {
  const bool incomplete = info().is_mixed && (table.incomplete_rows > 0 || queries_incomplete);
  skips_missing_ = incomplete && options.missing == Missing::kSkip;
  cardinalities_ = table.cardinalities;
  counted_features_ = std::ranges::count_if(cardinalities_, [](Code count) { return count > 0; });
  if (metric_ == Metric::kMixedEuclidean && !incomplete && cardinalities_.empty()) {
    metric_ = Metric::kL2;
  }
  if (!incomplete && options.scale == Scale::kNone && metric_ != Metric::kGower) {
    counted_features_ += table.width;
    return;
  }
  const auto statistics = table.derived().find_or_make<TableStatistics>(
      call, {}, [&] { return measure_columns(call, table.rows()); });
  for (size_t i = 0; i < table.width; ++i) {
    const ColumnStatistics& column = statistics->columns[i];
    const NumberType type = table.number_types.empty() ? NumberType::kExact : table.number_types[i];
    columns_.push_back(fit_column(column, type, options, skips_missing_));
    counted_features_ += column.count > 0 ? 1 : 0;
  }
}

std::string Space::signature() const {
  return concat(info().name, ' ', smoothing_, ' ', static_cast<int>(scale_), ' ', columns_.size(),
                skips_missing_ ? " skip" : "");
}

Form Space::form() const {
  if (!skips_missing_) return info().form;
  return info().form == Form::kSquares ? Form::kSquaresOfPresent : Form::kMeanOfPresent;
}

}  // namespace pgp::match
