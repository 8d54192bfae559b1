// match_series and series_profile.
#include "core/match/rows.h"
#include "engine/jobs/series_jobs.h"
#include "pg/functions/series/series_input.h"
#include "pg/types/texts.h"

namespace pgp::pg {
namespace {

using series::Scale;

Scale scale_argument(const Arguments& arguments) {
  return arguments.option<Scale>("scale", {{"zscore", Scale::kZscore}, {"none", Scale::kNone}});
}

// An int that counts points.
std::optional<size_t> points_argument(const Arguments& arguments, std::string_view name) {
  const std::optional<Datum> datum = arguments.datum(name);
  if (!datum) return std::nullopt;
  const int32 points = DatumGetInt32(*datum);
  if (points < 0)
    throw invalid_argument(name, "be at least 0", points, "Pass NULL to get its default.");
  return points;
}

size_t exclusion_argument(const Arguments& arguments, size_t length) {
  return points_argument(arguments, "exclusion").value_or(ceil_div(length, 4));
}

size_t band_argument(const Arguments& arguments, size_t length) {
  const bool warps =
      arguments.option<bool>("metric", {{"l2", false}, {"euclidean", false}, {"dtw", true}});
  const std::optional<size_t> band = points_argument(arguments, "band");
  if (warps) return band.value_or(ceil_div(length, 10));
  if (band.value_or(0) == 0) return 0;
  throw invalid_argument("band", "be NULL under the metric l2", *band,
                         "Only dtw warps. Add metric => 'dtw', or leave band out.");
}

// Empty for NULL. It is rounded as the values are, so that 0.1 matches a stored 0.1.
Buffer<double> pattern_argument(SqlCall& call, Scale scale, const NumberColumn& values) {
  const bool is_real = values.number_type() == match::NumberType::kReal;
  Buffer<double> pattern;
  const std::optional<Datum> datum = call.arguments().datum("pattern");
  if (!datum) return pattern;
  const ArrayView array(*datum);
  require_one_channel(array, "pattern");
  if (array.size() < 2) {
    throw invalid_argument("pattern", "have at least 2 values",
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

size_t window_size_argument(const Arguments& arguments) {
  const char* hint = "Give the number of points in the shapes that you look for.";
  const std::optional<Datum> datum = arguments.datum("window_size");
  if (!datum) throw Error(ErrorCode::kNullArgument, "window_size must not be NULL", hint);
  const int32 size = DatumGetInt32(*datum);
  if (size < 2) throw invalid_argument("window_size", "be at least 2", size, hint);
  return size;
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
  // In the current memory context.
  Datum time(Time value) const { return text_datum(times_.text_of(value)); }

 private:
  std::optional<Texts> names_;
  const TimeScale& times_;
};

template <class Row, class Add>
void add_rows(SqlCall& call, const Buffer<Row>& rows, const Add& add) {
  call.results().expect(rows.size());
  const Scratch scratch;
  const InContext in_scratch(scratch);
  for (size_t i = 0; i < rows.size(); ++i) {
    add(rows[i]);
    if (i % 64 == 0) scratch.reset();
  }
}

}  // namespace

PGP_FUNCTION(match_series) {
  const Arguments& arguments = call.arguments();
  const SeriesTable table(arguments, "series_expr");
  const Scale scale = scale_argument(arguments);
  Buffer<double> pattern = pattern_argument(call, scale, table.values);
  const size_t length = pattern.size();
  series::MatchQuery search{std::move(pattern),
                            scale,
                            band_argument(arguments, length),
                            exclusion_argument(arguments, length),
                            arguments.positive("k").value_or(UINT64_MAX),
                            arguments.number("max_distance").value_or(HUGE_VAL)};
  if (length == 0) return;
  const SeriesInput input = load_series(call, table, scale, length);
  if (!has_windows(input, length)) return;
  const auto rows = call.compute(engine::MatchSeries{input.input.id, std::move(search)});

  WindowColumns columns(input);
  add_rows(call, rows, [&](const engine::MatchSeries::Row& row) {
    call.results().add(
        columns.series(row.window), Int64GetDatum(row.window.start),
        [&] { return columns.time(row.window.first_time); },
        [&] { return columns.time(row.last_time); }, Float8GetDatum(row.distance));
  });
}

PGP_FUNCTION(series_profile) {
  const Arguments& arguments = call.arguments();
  const SeriesTable table(arguments, "series_expr");
  std::optional<SeriesTable> other_table;
  if (arguments.datum("other_expr")) other_table.emplace(arguments, "other_expr");
  const size_t length = window_size_argument(arguments);
  const series::ProfileOptions options{length, scale_argument(arguments),
                                       exclusion_argument(arguments, length)};
  if (other_table && arguments.datum("exclusion")) {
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
  add_rows(call, rows, [&](const engine::ProfileSeries::Row& row) {
    const auto add = [&](const auto&... about_nearest) {
      call.results().add(
          own.series(row.window), Int64GetDatum(row.window.start),
          [&] { return own.time(row.window.first_time); }, about_nearest...);
    };
    const std::optional<Datum> null;
    if (std::isinf(row.distance)) return add(null, null, null, null);
    add(Float8GetDatum(row.distance), nearest.series(row.nearest), Int64GetDatum(row.nearest.start),
        [&] { return nearest.time(row.nearest.first_time); });
  });
}

}  // namespace pgp::pg
