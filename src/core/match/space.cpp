#include "core/match/space.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"

namespace pgp::match {
namespace {

// Sums are taken around the column's first value and in long double, so that an offset does not
// cancel and a square does not overflow.
struct Moments {
  long double sum = 0;
  long double squares = 0;
  double origin = 0;
  double lowest = kInfinity;
  double highest = -kInfinity;
  size_t count = 0;

  void add(double value) {
    if (count++ == 0) origin = value;
    const long double offset = static_cast<long double>(value) - origin;
    sum += offset;
    squares += offset * offset;
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  }

  void merge(const Moments& other) {
    if (other.count == 0) return;
    if (count == 0) origin = other.origin;
    const long double gap = static_cast<long double>(other.origin) - origin;
    squares += other.squares + gap * (2 * other.sum + gap * other.count);
    sum += other.sum + gap * other.count;
    count += other.count;
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }

  double mean() const { return static_cast<double>(origin + sum / count); }
  long double range() const { return static_cast<long double>(highest) - lowest; }
  long double deviation() const {
    return std::sqrt(std::max(0.0L, squares - sum * sum / count) / count);
  }
};

struct ColumnMoments : Derived {
  Buffer<Moments> columns;

  size_t bytes(Place place) const override { return place == Place::kHost ? columns.bytes() : 0; }
};

// The parts depend on the table's shape alone, so the sums do not depend on the threads.
std::shared_ptr<ColumnMoments> measure_columns(Call& call, const Rows& rows) {
  const size_t parts = std::clamp<size_t>(
      std::min(rows.count / 1024, kMiB / sizeof(Moments) / std::max(rows.width, 1U)), 1, 64);
  Buffer<Moments> partial(parts * rows.width, Moments{});
  call.parallel_for(parts, [&](size_t part, unsigned) {
    Moments* own = partial.data() + part * rows.width;
    for (size_t row = rows.count * part / parts; row < rows.count * (part + 1) / parts; ++row) {
      call.check();
      for (size_t column = 0; column < rows.width; ++column) {
        const double value = rows.number(row, column);
        if (!std::isnan(value)) own[column].add(value);
      }
    }
  });
  auto moments = std::make_shared<ColumnMoments>();
  moments->columns.assign(rows.width, Moments{});
  for (size_t i = 0; i < partial.size(); ++i) moments->columns[i % rows.width].merge(partial[i]);
  return moments;
}

ColumnFit fit_column(const Moments& moments, const MetricOptions& options, bool skips_missing) {
  const double missing = std::nan("");
  if (moments.count == 0) return {.fill = skips_missing ? missing : 0, .spread = kInfinity};
  const double fill = skips_missing ? missing : moments.mean();
  const double factor = moments.highest >= 1 || moments.lowest <= -1 ? 0.5 : 1;
  const auto fit = [&](double shift, long double spread, double if_constant) {
    const auto reduced = static_cast<double>(spread * factor);
    return ColumnFit{fill, shift, factor, reduced > 0 ? reduced : if_constant * factor};
  };
  if (options.metric == Metric::kGower) return fit(moments.lowest, moments.range(), kInfinity);
  switch (options.scale) {
    case Scale::kZscore:
      return fit(moments.mean(), moments.deviation(), 1);
    case Scale::kRange:
      return fit(moments.lowest, moments.range(), 1);
    case Scale::kNone:
      break;
  }
  return {.fill = fill};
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
  const auto moments = table.derived().find_or_make<ColumnMoments>(
      call, {}, [&] { return measure_columns(call, table.rows()); });
  for (const Moments& column : moments->columns) {
    columns_.push_back(fit_column(column, options, skips_missing_));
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
