// match_series, series_profile, series_anomalies and series_motifs.
#include "core/match/rows.h"
#include "engine/jobs/series_jobs.h"
#include "pg/functions/episodes/time_limit.h"
#include "pg/functions/series/series_input.h"
#include "pg/types/texts.h"

namespace pgp::pg {
namespace {

using series::Scale;

constexpr Argument kSeriesExpr = table_argument("series_expr", TableRole::kMain);
constexpr Argument kOtherExpr = table_argument("other_expr").with_default("NULL");
constexpr IntArgument kWindowSize{
    "window_size",
    kRequired,
    {.least = 2, .hint = "Give the number of points in the shapes that you look for."}};
constexpr IntArgument kExclusion{"exclusion", "NULL", {.least = 0}};
constexpr IntArgument kBand{"band", "NULL", {.least = 0}};
constexpr IntArgument kFindings{"k", "3"};
constexpr BoolArgument kPerSeries{"per_series", "true"};
constexpr Argument kStep{"step", ANYCOMPATIBLEOID};
constexpr IntArgument kMaxFill{"max_fill", "NULL", {.least = 0}};
const OptionArgument<Scale> kSeriesScale{"scale",
                                         {{"zscore", Scale::kZscore}, {"none", Scale::kNone}}};
const OptionArgument<bool> kMetricWarps{"metric",
                                        {{"l2", false}, {"euclidean", false}, {"dtw", true}}};

size_t usual_exclusion(size_t length) { return ceil_div(length, 4); }

size_t band_argument(const Arguments& arguments, size_t length) {
  const bool warps = arguments[kMetricWarps];
  const std::optional<size_t> band = arguments[kBand];
  if (warps) return band.value_or(ceil_div(length, 10));
  if (band.value_or(0) == 0) return 0;
  throw invalid_argument(kBand, "be NULL under the metric l2", *band,
                         "Only dtw warps. Add metric => 'dtw', or leave band out.");
}

// The values of one channel after the other; none for NULL.
struct GivenShape {
  Buffer<double> values{};
  size_t channels = 1;
};

// The pattern is rounded as the values are, so that 0.1 matches a stored 0.1.
GivenShape pattern_argument(SqlCall& call, Scale scale, const SeriesTable& table) {
  const std::optional<Datum> datum = call.arguments().datum(kPattern);
  if (!datum) return {};
  const ArrayView array(*datum);
  GivenShape pattern{.channels = channels_of(array, kPattern)};
  const size_t length = array.size() / pattern.channels;
  if (length < 2) {
    throw invalid_argument(
        kPattern,
        pattern.channels > 1 ? "have at least 2 values in each row" : "have at least 2 values",
        length == 0 ? "empty" : "a single one", "Give the values of the shape, in order of time.");
  }
  array.for_each({sizeof(double), true, TYPALIGN_DOUBLE}, [&](Datum element, bool is_null) {
    call.check();
    const double value = DatumGetFloat8(element);
    if (is_null || !(std::abs(value) <= largest_value(scale))) {
      throw Error(ErrorCode::kInvalidArgument,
                  concat("pattern holds ", is_null ? "a NULL" : concat(value)),
                  concat("Give numbers between -", largest_value(scale), " and ",
                         largest_value(scale), "."));
    }
    const size_t column = std::min(pattern.values.size() / length, table.values.size() - 1);
    const bool is_real = table.values[column].number_type() == match::NumberType::kReal;
    pattern.values.push_back(is_real ? match::round_to_real(value) : value);
  });
  return pattern;
}

// Without k and max_distance, match_series returns about one window for each exclusion zone.
RowEstimate match_rows(const PlannedCall& call) {
  const std::optional<Datum> pattern = call.constant(kPattern);
  if (!pattern || !call.is_null(kK) || !call.is_null(kMaxDistance)) return call.integer(kK);
  const ArrayView array(*pattern);
  const size_t length = array.dimensions() == 2 ? array.extent(1) : array.size();
  const double zone = call.integer(kExclusion).value_or(usual_exclusion(length));
  return scaled(call.points(kSeriesExpr), 1 / (std::max(zone, 0.0) + 1));
}

// Throws 22000 unless `argument`, which has so many channels, can be compared with the input.
void require_channels(const SeriesInput& input, size_t channels, std::string_view argument,
                      const char* hint) {
  if (input.channels == 0 || channels == 0 || input.channels == channels) return;
  throw Error(ErrorCode::kBadValue,
              concat(argument, " has ", channels, channels == 1 ? " channel" : " channels",
                     ", but series_expr has ", input.channels),
              hint);
}

// Whether windows of so many points are within the limit. Throws 54000 if they are not, and yet a
// series is long enough for one.
bool is_within_limit(const SeriesInput& input, size_t length) {
  const size_t most = series::kLongestWindow / std::max<size_t>(input.channels, 1);
  if (length <= most || length > input.longest) return length <= most;
  throw Error(ErrorCode::kLimitExceeded,
              concat("a window has ", length, " points, more than the limit of ", most,
                     input.channels > 1 ? concat(" for ", input.channels, " channels") : ""),
              "Resample the series at a lower rate.");
}

bool has_windows(const SeriesInput& input, size_t length) {
  return is_within_limit(input, length) && length <= input.longest;
}

std::optional<Millionths> step_argument(SqlCall& call, const SeriesTable& table) {
  if (!call.arguments().datum(kStep)) return std::nullopt;
  const std::optional<Remark> misplaced_time = table.misplaced_time();
  const TimeLimit step(
      call.arguments(), kStep, {&kStep.name, 1}, misplaced_time,
      "Pass NULL for each series' commonest step, or 0 to let times only order the points.");
  const std::optional<Millionths> length = step.length(table.time());
  if (const std::optional<Remark> warning = step.warning_of_missing_unit(table.time()))
    call.remark(*warning);
  return length;
}

series::Step step_in(const TimeScale& scale, Millionths length) {
  // A fraction of a unit means nothing in so long a step.
  if (length > UINT64_MAX) return {saturated(length / scale.step)};
  return {static_cast<uint64_t>(length), static_cast<uint64_t>(scale.step)};
}

// The columns that name an input's windows.
class WindowColumns {
 public:
  explicit WindowColumns(const SeriesInput& input) : times_(input.times) {
    if (input.names) names_.emplace(input.names->values());
  }

  std::optional<Datum> series(const engine::WindowName& window) {
    return names_ ? std::optional(names_->datum(window.series)) : std::nullopt;
  }
  // The text is made in the current memory context.
  Datum time(Time value) const { return text_datum(times_.text_of(value)); }

 private:
  std::optional<Texts> names_;
  const TimeScale& times_;
};

// Runs series_anomalies or series_motifs, and calls add(columns, row) for each row.
template <class Add>
void discover(SqlCall& call, bool seeks_motifs, const Add& add) {
  const Arguments& arguments = call.arguments();
  const SeriesTable table(arguments, kSeriesExpr);
  const size_t length = arguments[kWindowSize].value();
  engine::DiscoverWindows job{0,
                              {length,
                               arguments[kSeriesScale],
                               arguments[kFindings].value(),
                               arguments[kPerSeries],
                               {.max_fill = arguments[kMaxFill].value_or(length / 10)}},
                              seeks_motifs,
                              arguments[kMaxDistance]};
  const std::optional<Millionths> step = step_argument(call, table);
  const SeriesInput input = load_series(call, table, job.options.scale);
  job.set = input.input.id;
  if (step) job.options.clock.step = step_in(input.times, *step);
  // Filled points may make a series long enough.
  const auto found =
      is_within_limit(input, length) ? call.compute(job) : engine::DiscoverWindows::Result{};
  notice_shortfall(call, table, input, job.options, found.shortfall);

  WindowColumns columns(input);
  call.results().write_each(found.rows, found.rows.size(),
                            [&](const auto& row) { add(columns, row); });
}

RowEstimate anomaly_rows(const PlannedCall& call) {
  const RowEstimate k = call.integer(kFindings);
  const std::optional<Datum> per_series = call.constant(kPerSeries);
  if (!k || (per_series && !DatumGetBool(*per_series))) return k;
  return scaled(call.sequences(kSeriesExpr), *k);
}

// A motif has at least two places.
RowEstimate motif_rows(const PlannedCall& call) { return scaled(anomaly_rows(call), 2); }

}  // namespace

const Declaration kMatchSeries{
    "match_series",
    {kSeriesExpr, kPattern, kK, kMetricWarps, kMaxDistance, kSeriesScale, kExclusion, kBand,
     kParams},
    "series text, start bigint, first_time text, last_time text, distance float8",
    match_rows};
PGP_FUNCTION(match_series, kMatchSeries) {
  const SeriesTable table(arguments, kSeriesExpr);
  const Scale scale = arguments[kSeriesScale];
  GivenShape pattern = pattern_argument(call, scale, table);
  const size_t length = pattern.values.size() / pattern.channels;
  series::MatchQuery search{
      std::move(pattern.values),          scale,
      band_argument(arguments, length),   arguments[kExclusion].value_or(usual_exclusion(length)),
      arguments[kK].value_or(UINT64_MAX), arguments[kMaxDistance].value_or(HUGE_VAL)};
  if (length == 0) return;
  const SeriesInput input = load_series(call, table, scale);
  require_channels(input, pattern.channels, kPattern,
                   "Give the pattern a row for each channel, as in '{{1,2,3},{9,8,7}}' for two, "
                   "and select just those channels.");
  notice_odd_series(call, table, input, length);
  if (!has_windows(input, length)) return;
  const auto rows = call.compute(engine::MatchSeries{input.input.id, std::move(search)});

  WindowColumns columns(input);
  call.results().write_each(rows, rows.size(), [&](const engine::MatchSeries::Row& row) {
    call.results().add(
        columns.series(row.window), Int64GetDatum(row.window.start),
        [&] { return columns.time(row.window.first_time); },
        [&] { return columns.time(row.last_time); }, Float8GetDatum(row.distance));
  });
}

const Declaration kSeriesProfile{
    "series_profile",
    {kSeriesExpr, kWindowSize, kSeriesScale, kExclusion, kOtherExpr, kParams},
    "series text, start bigint, first_time text, distance float8, nearest_series text, "
    "nearest_start bigint, nearest_time text",
    [](const PlannedCall& call) { return call.points(kSeriesExpr); }};
PGP_FUNCTION(series_profile, kSeriesProfile) {
  const SeriesTable table(arguments, kSeriesExpr);
  std::optional<SeriesTable> other_table;
  if (arguments.datum(kOtherExpr)) other_table.emplace(arguments, kOtherExpr);
  const size_t length = arguments[kWindowSize].value();
  const series::ProfileOptions options{length, arguments[kSeriesScale],
                                       arguments[kExclusion].value_or(usual_exclusion(length))};
  if (other_table && arguments.datum(kExclusion)) {
    call.remark(
        {.message = "exclusion has no effect with other_expr",
         .hint = "To compare the windows of one input with each other, leave other_expr out."});
  }
  const SeriesInput input = load_series(call, table, options.scale);
  notice_odd_series(call, table, input, length);
  std::optional<SeriesInput> other;
  if (other_table) {
    other = load_series(call, *other_table, options.scale);
    require_channels(input, other->channels, kOtherExpr,
                     "Select the same channels in both, in the same order.");
    notice_odd_series(call, *other_table, *other, length);
  }
  if (!has_windows(input, length)) return;
  const auto rows = call.compute(engine::ProfileSeries{
      input.input.id, other ? std::optional(other->input.id) : std::nullopt, options});

  WindowColumns own(input);
  WindowColumns nearest(other ? *other : input);
  call.results().write_each(rows, rows.size(), [&](const engine::ProfileSeries::Row& row) {
    const auto add = [&](const auto&... about_nearest) {
      call.results().add(
          own.series(row.window), Int64GetDatum(row.window.start),
          [&] { return own.time(row.window.first_time); }, about_nearest...);
    };

    if (std::isinf(row.distance)) return add(kSqlNull, kSqlNull, kSqlNull, kSqlNull);
    add(Float8GetDatum(row.distance), nearest.series(row.nearest), Int64GetDatum(row.nearest.start),
        [&] { return nearest.time(row.nearest.first_time); });
  });
}

const Declaration kSeriesAnomalies{
    "series_anomalies",
    {kSeriesExpr, kWindowSize, kFindings, kPerSeries, kSeriesScale, kStep, kMaxFill, kParams},
    "series text, rank int, first_time text, last_time text, distance float8, nearest_series text, "
    "nearest_time text",
    anomaly_rows};
PGP_FUNCTION(series_anomalies, kSeriesAnomalies) {
  discover(call, false, [&](WindowColumns& columns, const engine::DiscoverWindows::Row& row) {
    call.results().add(
        columns.series(row.window), Int32GetDatum(row.rank),
        [&] { return columns.time(row.window.first_time); },
        [&] { return columns.time(row.last_time); }, Float8GetDatum(row.distance),
        columns.series(row.nearest), [&] { return columns.time(row.nearest.first_time); });
  });
}

const Declaration kSeriesMotifs{
    "series_motifs",
    {kSeriesExpr, kWindowSize, kFindings, kPerSeries, kSeriesScale, kStep, kMaxFill, kMaxDistance,
     kParams},
    "series text, motif int, first_time text, last_time text, distance float8",
    motif_rows};
PGP_FUNCTION(series_motifs, kSeriesMotifs) {
  discover(call, true, [&](WindowColumns& columns, const engine::DiscoverWindows::Row& row) {
    call.results().add(
        columns.series(row.window), Int32GetDatum(row.rank),
        [&] { return columns.time(row.window.first_time); },
        [&] { return columns.time(row.last_time); }, Float8GetDatum(row.distance));
  });
}

}  // namespace pgp::pg
