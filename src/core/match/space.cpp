#include "core/match/space.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/base/text.h"
#include "core/match/statistics.h"

namespace pgp::match {
namespace {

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
