// match_series and series_profile.
#include "core/match/rows.h"
#include "engine/jobs/series_jobs.h"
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

// Empty for NULL. The pattern is rounded as the values are, so that 0.1 matches a stored 0.1.
Buffer<double> pattern_argument(SqlCall& call, Scale scale, const NumberColumn& values) {
  const bool is_real = values.number_type() == match::NumberType::kReal;
  Buffer<double> pattern;
  const std::optional<Datum> datum = call.arguments().datum(kPattern);
  if (!datum) return pattern;
  const ArrayView array(*datum);
  require_one_channel(array, kPattern);
  if (array.size() < 2) {
    throw invalid_argument(kPattern, "have at least 2 values",
                           array.size() == 0 ? "empty" : "a single one",
                           "Give the values of the shape, in order of time.");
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
    pattern.push_back(is_real ? match::round_to_real(value) : value);
  });
  return pattern;
}

// Without k and max_distance, match_series returns about one window for each exclusion zone.
RowEstimate match_rows(const PlannedCall& call) {
  const std::optional<Datum> pattern = call.constant(kPattern);
  if (!pattern || !call.is_null(kK) || !call.is_null(kMaxDistance)) return call.integer(kK);
  const double zone =
      call.integer(kExclusion).value_or(usual_exclusion(ArrayView(*pattern).size()));
  return scaled(call.points(kSeriesExpr), 1 / (std::max(zone, 0.0) + 1));
}

// Whether any series is long enough. Only then does the limit on windows matter.
bool has_windows(const SeriesInput& input, size_t length) {
  if (length > input.longest) return false;
  if (length <= series::kLongestWindow) return true;
  throw Error(
      ErrorCode::kLimitExceeded,
      concat("a window has ", length, " points, more than the limit of ", series::kLongestWindow),
      "Resample the series at a lower rate.");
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
  Buffer<double> pattern = pattern_argument(call, scale, table.values);
  const size_t length = pattern.size();
  series::MatchQuery search{std::move(pattern),
                            scale,
                            band_argument(arguments, length),
                            arguments[kExclusion].value_or(usual_exclusion(length)),
                            arguments[kK].value_or(UINT64_MAX),
                            arguments[kMaxDistance].value_or(HUGE_VAL)};
  if (length == 0) return;
  const SeriesInput input = load_series(call, table, scale, length);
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
  const SeriesInput input = load_series(call, table, options.scale, length);
  std::optional<SeriesInput> other;
  if (other_table) other = load_series(call, *other_table, options.scale, length);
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

}  // namespace pgp::pg
