#include "pg/functions/series/series_input.h"

#include "pg/reader/reader.h"

namespace pgp::pg {
namespace {

constexpr std::string_view kShapes =
    "(time, value), (series, time, value, ...) or (series, values[])";

std::vector<NumberColumn> value_columns(const TableExpr& table) {
  const size_t count = table.columns().size();
  if (count < 2) throw table.wrong_column_count(kShapes);
  std::vector<NumberColumn> columns;
  for (size_t i = count == 2 ? 1 : 2; i < count; ++i) {
    const std::optional<NumberColumn> column = NumberColumn::of(table.columns()[i].type);
    if (!column || (count > 2 && !column->is_scalar())) {
      throw table.wrong_column_type(i, count > 2 ? "a number" : "a number or an array of numbers",
                                    concat("The columns are ", kShapes, "."));
    }
    columns.push_back(*column);
  }
  check_channels(columns.size(), table.argument());
  return columns;
}

// Ends a phrase about a time. Empty if the series have no names.
std::string of_series(const std::optional<Dictionary>& names, Code series) {
  return names ? concat(" of series ", pg::quoted(TextCast(names->type())(names->value(series))))
               : "";
}

Error repeated_time(const SeriesTable& table, const SeriesMetadata& input,
                    const series::Point& point, bool has_rounded_times) {
  const char* hint = "Keep one for each time, for example with GROUP BY and avg().";
  if (table.has_arrays()) {
    hint = "Give each series in one row.";
  } else if (!input.names) {
    hint =
        "If they belong to different series, select the series as the first column. "
        "Otherwise keep one for each time, for example with GROUP BY and avg().";
  }
  return {ErrorCode::kBadValue,
          concat(table.expression.argument(), " has two values at ",
                 table.has_arrays() ? "position " : "time ", input.times.text_of({point.time}),
                 of_series(input.names, point.series)),
          hint,
          has_rounded_times
              ? "Times are rounded to a millionth. Multiply them to keep finer ones apart."
              : ""};
}

SeriesInput read_series(SqlCall& call, const SeriesTable& table) {
  std::vector<ColumnRole> roles;
  if (table.has_series()) roles.push_back({Role::kKey, "a NULL series"});
  if (!table.has_arrays()) roles.push_back({Role::kTime, "a NULL time"});
  roles.insert(roles.end(), table.values.size(),
               {Role::kNumbers, table.has_arrays() ? "a NULL array" : ""});
  Decoded decoded = read_columns(call, table.expression, std::move(roles));

  engine::BuildSeries job{std::move(decoded.slice), 1, Buffer<Code>(1, 0),
                          std::move(decoded.recoding), std::max<size_t>(decoded.channels, 1)};
  SeriesMetadata input{std::nullopt, std::move(decoded.scale), decoded.channels};
  if (table.has_series()) {
    job.series =
        input.names.emplace(call, decoded.values[engine::kKeyList], job.series_codes).size();
  }
  engine::BuildSeries::Result built = call.jobs().run(std::exchange(job, {}));
  if (built.repeated) throw repeated_time(table, input, *built.repeated, built.has_rounded_times);
  input.longest = built.longest;
  input.largest_magnitude = built.largest_magnitude;
  input.lengths = std::move(built.lengths);
  return {std::move(input), built.set};
}

// What each of the first columns is read as.
std::vector<std::string_view> roles_of(const SeriesTable& table) {
  if (table.has_arrays()) return {"series", "values"};
  if (!table.has_series()) return {"time", "value"};
  return {"series", "time", "value"};
}

Remark short_series_remark(const SeriesTable& table, const SeriesMetadata& input, size_t length) {
  std::vector<std::string> readings;
  for (const std::string_view role : roles_of(table)) {
    const Column& column = table.expression.columns()[readings.size()];
    readings.push_back(concat(pg::quoted(column.name), " as the ", role));
  }
  if (input.channels > 1)
    readings.back() +=
        concat(table.has_arrays() ? " of " : " of the first of ", input.channels, " channels");
  const char* hint = "Use a shorter window or pattern, or select more points.";
  if (readings.size() == 3) {
    hint =
        "Columns count by position. For (time, sensor, value) select the sensor first, and for "
        "(time, value, value) select a constant first, as the series. Otherwise use a shorter "
        "window or pattern.";
  } else if (input.channels > 1) {
    hint =
        "Give an array a row for each channel, not for each time. Otherwise use a shorter window "
        "or pattern.";
  }
  return {.message = concat("no series of ", table.expression.argument(),
                            " is as long as the window of ", length, " points: the longest has ",
                            input.longest, ", reading ", comma_list(readings)),
          .hint = hint};
}

std::optional<Remark> gap_remark(const std::string& argument, const SeriesMetadata& input,
                                 size_t length) {
  const auto [windows, complete, hole] = coverage_of(input.lengths, length);
  Remark remark;
  if (complete < windows) {
    remark.message = concat(windows - complete, " of ", windows, " windows of ", argument,
                            " are left out for a NULL or NaN");
    remark.hint = "Fill in the missing values to have those windows take part. ";
  }
  if (hole.length > 0) {
    remark.message +=
        concat(complete < windows ? ", and others" : concat("windows of ", argument),
               " span holes in time, the longest from ", input.times.text_of(hole.from), " to ",
               input.times.text_of(hole.to), of_series(input.names, hole.series));
    remark.hint +=
        "Points count as evenly spaced. Join generate_series so that a missing "
        "reading is a NULL, or select row_number() as the time if only the order matters. ";
  }
  remark.hint += "series_anomalies and series_motifs fill short holes and keep clear of long ones.";
  return remark.message.empty() ? std::nullopt : std::optional(remark);
}

}  // namespace

SeriesTable::SeriesTable(const Arguments& arguments, std::string_view argument)
    : expression(arguments, argument), values(value_columns(expression)) {
  if (has_series()) expression.require_equality(0, expression.columns()[0].type);
  if (!has_arrays()) require_times(expression, has_series() ? 1 : 0, kShapes);
}

ValueType SeriesTable::time() const {
  return has_arrays() ? ValueType::of(INT8OID, InvalidOid)
                      : expression.columns()[has_series() ? 1 : 0].type;
}

std::optional<Remark> SeriesTable::misplaced_time() const {
  if (!has_series() || has_arrays()) return std::nullopt;
  return misplaced_time_remark(expression, 1, roles_of(*this));
}

SeriesInput load_series(SqlCall& call, const SeriesTable& table, series::Scale scale) {
  SeriesInput input = call.load<SeriesMetadata>(
      table.expression, "series", [&](const CacheLookup&) { return read_series(call, table); });
  if (input.largest_magnitude > largest_value(scale)) {
    throw Error(
        ErrorCode::kBadValue,
        concat(table.expression.argument(), " has a value of size ", input.largest_magnitude,
               ", beyond the limit of ", largest_value(scale), " for this scale"),
        "Divide the values by a constant, or make such a one NULL if it marks a gap.");
  }
  return input;
}

void notice_odd_series(SqlCall& call, const SeriesTable& table, const SeriesMetadata& input,
                       size_t length) {
  if (input.longest > 0 && input.longest < length) {
    // The notice of a short series tells of columns in the wrong order too.
    return call.remark(short_series_remark(table, input, length));
  }
  if (const auto remark = table.misplaced_time()) call.remark(*remark);
  if (const auto remark = gap_remark(table.expression.argument(), input, length))
    call.remark(*remark);
}

void notice_shortfall(SqlCall& call, const SeriesTable& table, const SeriesMetadata& input,
                      const series::DiscoveryOptions& options, const series::Shortfall& shortfall) {
  const std::string& argument = table.expression.argument();
  const auto [longest_stretch, with_windows, with_nearest] = shortfall;
  if (input.longest == 0) {
    return call.remark({.message = concat(argument, " has no points"),
                        .hint = "Run it by itself to see what it selects."});
  }
  if (with_windows == 0 && input.longest < options.length)
    return call.remark(short_series_remark(table, input, options.length));
  if (const auto remark = table.misplaced_time()) call.remark(*remark);
  const size_t lacking = input.series_count() - with_nearest;
  if (lacking == 0) return;
  const char* about_holes =
      "If readings are missing or uneven, raise max_fill or step; step => 0 lets times only order "
      "the points.";
  if (with_windows == 0) {
    return call.remark(
        {.message =
             concat(argument, " has no window of ", options.length,
                    " points that begins and ends on a reading and lacks at most ",
                    options.clock.max_fill, " in a row: the longest stretch has ", longest_stretch),
         .hint = concat(about_holes, " Or use a shorter window.")});
  }
  const std::string which =
      with_nearest == 0 ? concat("no series of ", argument, " has ")
                        : concat(lacking, " of ", input.series_count(), " series of ", argument,
                                 lacking == 1 ? " is" : " are", " left out for lack of ");
  const bool needs_pair = options.per_series || with_nearest == 0;
  const bool may_pool = options.per_series && with_windows > 1;
  call.remark(
      {.message = concat(which, needs_pair ? "two windows of " : "a window of ", options.length,
                         " points", needs_pair ? " that do not overlap" : ""),
       .hint = concat(
           "Use a shorter window",
           may_pool ? ", or per_series => false to compare the series with each other. " : ". ",
           about_holes)});
}

}  // namespace pgp::pg
