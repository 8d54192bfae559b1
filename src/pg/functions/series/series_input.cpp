#include "pg/functions/series/series_input.h"

#include "engine/jobs/series_jobs.h"
#include "pg/functions/episodes/time_reader.h"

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
std::string of_series(const ValueList* names, Code series) {
  if (names == nullptr) return "";
  return concat(" of series ", pg::quoted(TextCast(names->type())((*names)[series])));
}

class SeriesSink : public RowSink {
 public:
  SeriesSink(SqlCall& call, const SeriesTable& table)
      : call_(call),
        table_(table),
        argument_(table.expression.argument()),
        last_(table.expression.columns().size() - 1),
        times_(call,
               table.values.is_scalar() ? type_at(last_ - 1) : ValueType::of(INT8OID, InvalidOid),
               argument_),
        slice_points_(call.jobs().slice_bytes() / sizeof(series::Point)),
        watches_bigints_(table.values.holds_bigints()) {
    if (table.has_series()) names_.emplace(call, type_at(0));
  }

  void row(const Datum* values, const bool* nulls) override {
    if (names_ && nulls[0]) return skip("a NULL series");
    if (!table_.values.is_scalar()) {
      if (nulls[1]) return skip("a NULL array");
      return add_array(names_->add(values[0]), values[1]);
    }
    if (nulls[last_ - 1]) return skip("a NULL time");
    const Time time = times_.read(values[last_ - 1]);
    if (time.rest != 0) slice_.rests.push_back(time.rest);
    // A missing value keeps its place, so that no window closes the gap.
    add({time.steps, nulls[last_] ? NAN : table_.values.number(values[last_]),
         names_ ? names_->add(values[0]) : 0, time.rest != 0 ? ++rounded_times_ : 0});
  }

  SeriesInput finish() {
    engine::BuildSeries job{.last = std::move(slice_), .series = 1};
    SeriesFacts facts{std::nullopt, times_.finish(job.times)};
    if (names_) {
      job.series = facts.names.emplace(call_, *names_, job.series_codes).size();
    } else {
      job.series_codes.push_back(0);
    }
    engine::BuildSeries::Result built = call_.jobs().run(job);
    if (built.repeated) {
      throw repeated_time(
          place_of(*built.repeated, facts.times, facts.names ? &facts.names->values() : nullptr));
    }
    facts.longest = built.longest;
    facts.largest_magnitude = built.largest_magnitude;
    facts.lengths = std::move(built.lengths);
    return {std::move(facts), built.set};
  }

 private:
  const ValueType& type_at(size_t index) const { return table_.expression.columns()[index].type; }

  void add_array(Code series, Datum array) {
    const NumberRun run = table_.values.open(array);
    if (run.array) require_one_channel(*run.array, argument_);
    int64_t time = 0;
    const auto add_next = [&](double value) {
      if (++time % 4096 == 0) call_.check();
      add({time, value, series});
    };
    if (run.packed == nullptr && run.array) {
      // One at a time, since a long array of numerics takes seconds.
      return run.array->for_each(elements_, [&](Datum value, bool is_null) {
        add_next(is_null ? NAN : table_.values.number(value));
      });
    }
    std::array<double, 1024> numbers;
    for (size_t done = 0; done < run.count; done += numbers.size()) {
      const size_t count = std::min(numbers.size(), run.count - done);
      table_.values.copy({std::nullopt, run.packed + done * table_.values.stored_bytes(), count},
                         numbers.data());
      std::for_each_n(numbers.begin(), count, add_next);
    }
  }

  void add(const series::Point& point) {
    if (std::abs(point.value) >= 0x1p53) [[unlikely]] {
      check_large_value(point);
    }
    slice_.points.push_back(point);
    if (slice_.points.size() >= slice_points_) [[unlikely]] {
      call_.jobs().run(slice_);
      slice_.points.clear(call_.jobs().slice_memory());
      slice_.rests.clear();
    }
  }

  void check_large_value(const series::Point& point) {
    if (std::isinf(point.value)) {
      throw Error(ErrorCode::kBadValue,
                  concat(argument_, " has the value ", point.value, " ",
                         place_of(point, times_.scale(), names_ ? &names_->values() : nullptr)),
                  "Make such values NULL to leave out the windows that hold them.");
    }
    if (std::exchange(watches_bigints_, false)) {
      remark({.is_warning = true,
              .message = concat(argument_, " has bigint values beyond 2^53, which are rounded"),
              .hint = "Subtract an offset from them."});
    }
  }

  std::string place_of(const series::Point& point, const TimeScale& scale,
                       const ValueList* names) const {
    std::string place = concat("at ", table_.values.is_scalar() ? "time " : "position ",
                               scale.text_of({point.time}));
    return place + of_series(names, point.series);
  }

  Error repeated_time(const std::string& place) const {
    const char* hint = "Keep one for each time, for example with GROUP BY and avg().";
    if (!table_.values.is_scalar()) {
      hint = "Give each series in one row.";
    } else if (!names_) {
      hint =
          "If they belong to different series, select the series as the first column. "
          "Otherwise keep one for each time, for example with GROUP BY and avg().";
    }
    return {ErrorCode::kBadValue, concat(argument_, " has two values ", place), hint,
            rounded_times_ > 0
                ? "Times are rounded to a millionth. Multiply them to keep finer ones apart."
                : ""};
  }

  SqlCall& call_;
  const SeriesTable& table_;
  const std::string& argument_;
  size_t last_;
  Storage elements_ = type_at(last_).element().value_or(ValueType()).storage;
  TimeReader times_;
  std::optional<Interner> names_;
  size_t slice_points_;
  engine::AppendPoints slice_;
  uint32_t rounded_times_ = 0;
  bool watches_bigints_;
};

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

std::optional<Remark> gap_remark(const std::string& argument, const SeriesFacts& input,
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
               input.times.text_of(hole.to),
               of_series(input.names ? &input.names->values() : nullptr, hole.series));
    remark.hint +=
        concat(complete < windows ? " " : "",
               "Points count as evenly spaced. Join generate_series so that a missing "
               "reading is a NULL, or select row_number() as the time if only the order matters.");
  }
  return remark.message.empty() ? std::nullopt : std::optional(remark);
}

void send_notices(SqlCall& call, const SeriesTable& table, const SeriesFacts& input,
                  size_t length) {
  if (input.longest > 0 && input.longest < length) {
    // This one tells of columns in the wrong order too.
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

void require_one_channel(const ArrayView& array, std::string_view argument) {
  if (array.dimensions() <= 1) return;
  throw Error(ErrorCode::kBadValue,
              concat(argument, " has an array of ", array.dimensions(),
                     " dimensions, but a series has one"),
              "Give one channel at a time. The first is ARRAY(SELECT unnest(...[1:1])).");
}

SeriesTable::SeriesTable(const Arguments& arguments, std::string_view argument)
    : expression(arguments, argument), values(value_column(expression)) {
  if (has_series()) expression.require_equality(0, expression.columns()[0].type);
  if (values.is_scalar()) require_times(expression, expression.columns().size() - 2, kShapes);
}

SeriesInput load_series(SqlCall& call, const SeriesTable& table, series::Scale scale,
                        size_t length) {
  SeriesInput input = call.load<SeriesFacts>(table.expression, "series", [&](const CacheLookup&) {
    SeriesSink sink(call, table);
    call.read(table.expression, sink);
    return sink.finish();
  });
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
