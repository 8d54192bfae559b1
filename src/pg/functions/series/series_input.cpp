#include "pg/functions/series/series_input.h"

#include "pg/reader/reader.h"

namespace pgp::pg {
namespace {

constexpr std::string_view kShapes = "(time, value), (series, time, value) or (series, values[])";

NumberColumn value_column(const TableExpr& table) {
  const size_t count = table.columns().size();
  if (count < 2 || count > 3) throw table.wrong_column_count(kShapes);
  const std::optional<NumberColumn> column = NumberColumn::of(table.columns().back().type);
  if (!column || (count == 3 && !column->is_scalar())) {
    throw table.wrong_column_type(count - 1,
                                  count == 3 ? "a number" : "a number or an array of numbers",
                                  concat("The columns are ", kShapes, "."));
  }
  return *column;
}

// Ends a phrase about a time. Empty if the series have no names.
std::string of_series(const std::optional<Dictionary>& names, Code series) {
  return names ? concat(" of series ", pg::quoted(TextCast(names->type())(names->value(series))))
               : "";
}

Error repeated_time(const SeriesTable& table, const SeriesMetadata& input,
                    const series::Point& point, bool has_rounded_times) {
  const char* hint = "Keep one for each time, for example with GROUP BY and avg().";
  if (!table.values.is_scalar()) {
    hint = "Give each series in one row.";
  } else if (!input.names) {
    hint =
        "If they belong to different series, select the series as the first column. "
        "Otherwise keep one for each time, for example with GROUP BY and avg().";
  }
  return {ErrorCode::kBadValue,
          concat(table.expression.argument(), " has two values at ",
                 table.values.is_scalar() ? "time " : "position ",
                 input.times.text_of({point.time}), of_series(input.names, point.series)),
          hint,
          has_rounded_times
              ? "Times are rounded to a millionth. Multiply them to keep finer ones apart."
              : ""};
}

SeriesInput read_series(SqlCall& call, const SeriesTable& table) {
  std::vector<ColumnRole> roles;
  if (table.has_series()) roles.push_back({Role::kKey, "a NULL series"});
  if (table.values.is_scalar()) roles.push_back({Role::kTime, "a NULL time"});
  roles.push_back({Role::kNumbers, table.values.is_scalar() ? "" : "a NULL array"});
  Decoded decoded = read_columns(call, table.expression, std::move(roles));

  engine::BuildSeries job{std::move(decoded.slice), 1, Buffer<Code>(1, 0),
                          std::move(decoded.recoding)};
  SeriesMetadata input{std::nullopt, std::move(decoded.scale)};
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

// What each column is read as.
std::vector<std::string_view> roles_of(const SeriesTable& table) {
  if (!table.values.is_scalar()) return {"series", "values"};
  if (!table.has_series()) return {"time", "value"};
  return {"series", "time", "value"};
}

Remark short_series_remark(const SeriesTable& table, size_t longest, size_t length) {
  std::vector<std::string> readings;
  for (const std::string_view role : roles_of(table)) {
    const Column& column = table.expression.columns()[readings.size()];
    readings.push_back(concat(pg::quoted(column.name), " as the ", role));
  }
  return {
      .message =
          concat("no series of ", table.expression.argument(), " is as long as the window of ",
                 length, " points: the longest has ", longest, ", reading ", comma_list(readings)),
      .hint = readings.size() < 3
                  ? "Use a shorter window or pattern, or select more points."
                  : "Columns count by position. For (time, sensor, value) select the sensor first, "
                    "and for (time, value, value) select one value. Otherwise use a shorter window "
                    "or pattern."};
}

std::optional<Remark> gap_remark(const std::string& argument, const SeriesMetadata& input,
                                 size_t length) {
  const auto [windows, complete, hole] = coverage_of(input.lengths, length);
  Remark remark;
  if (complete < windows) {
    remark.message = concat(windows - complete, " of ", windows, " windows of ", argument,
                            " are left out for a NULL or NaN");
    remark.hint = "Fill in the missing values to have those windows take part.";
  }
  if (hole.length > 0) {
    remark.message +=
        concat(complete < windows ? ", and others" : concat("windows of ", argument),
               " span holes in time, the longest from ", input.times.text_of(hole.from), " to ",
               input.times.text_of(hole.to), of_series(input.names, hole.series));
    remark.hint +=
        concat(complete < windows ? " " : "",
               "Points count as evenly spaced. Join generate_series so that a missing "
               "reading is a NULL, or select row_number() as the time if only the order matters.");
  }
  return remark.message.empty() ? std::nullopt : std::optional(remark);
}

void send_notices(SqlCall& call, const SeriesTable& table, const SeriesMetadata& input,
                  size_t length) {
  if (input.longest > 0 && input.longest < length) {
    // The notice of a short series tells of columns in the wrong order too.
    return call.remark(short_series_remark(table, input.longest, length));
  }
  if (table.has_series() && table.values.is_scalar()) {
    if (const auto remark = misplaced_time_remark(table.expression, 1, roles_of(table)))
      call.remark(*remark);
  }
  if (const auto remark = gap_remark(table.expression.argument(), input, length))
    call.remark(*remark);
}

}  // namespace

SeriesTable::SeriesTable(const Arguments& arguments, std::string_view argument)
    : expression(arguments, argument), values(value_column(expression)) {
  if (has_series()) expression.require_equality(0, expression.columns()[0].type);
  if (values.is_scalar()) require_times(expression, expression.columns().size() - 2, kShapes);
}

SeriesInput load_series(SqlCall& call, const SeriesTable& table, series::Scale scale,
                        size_t length) {
  SeriesInput input = call.load<SeriesMetadata>(
      table.expression, "series", [&](const CacheLookup&) { return read_series(call, table); });
  if (input.largest_magnitude > largest_value(scale)) {
    throw Error(
        ErrorCode::kBadValue,
        concat(table.expression.argument(), " has a value of size ", input.largest_magnitude,
               ", beyond the limit of ", largest_value(scale), " for this scale"),
        "Divide the values by a constant, or make such a one NULL if it marks a gap.");
  }
  send_notices(call, table, input, length);
  return input;
}

}  // namespace pgp::pg
