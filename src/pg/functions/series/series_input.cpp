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

class SeriesSink : public RowSink {
 public:
  SeriesSink(SqlCall& call, const SeriesTable& table)
      : call_(call),
        table_(table),
        argument_(table.expression.argument()),
        last_(table.expression.columns().size() - 1),
        times_(table.values.is_scalar() ? type_at(last_ - 1) : ValueType::of(INT8OID, InvalidOid),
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
    const series::Point point{times_.read(values[last_ - 1], last_rest_),
                              nulls[last_] ? NAN : table_.values.number(values[last_]),
                              names_ ? names_->add(values[0]) : 0};
    has_rounded_times_ = has_rounded_times_ || last_rest_ != 0;
    // It keeps its place, so that no window closes the gap.
    if (std::isnan(point.value)) skip("a NULL or NaN value (and the windows that hold it)");
    add(point);
  }

  SeriesInput finish() {
    engine::BuildSeries job{.last = std::move(slice_),
                            .series = 1,
                            .finer_points = times_.times_in_finer_step(),
                            .divisor = kMillion};
    SeriesFacts facts{std::nullopt, times_.scale()};
    if (names_) {
      job.series = facts.names.emplace(call_, *names_, job.series_codes).size();
    } else {
      job.series_codes.push_back(0);
    }
    const engine::BuildSeries::Result built = call_.jobs().run(job);
    if (built.repeated) {
      throw repeated_time(
          place_of(*built.repeated, facts.names ? &facts.names->values() : nullptr));
    }
    facts.longest = built.longest;
    facts.largest_magnitude = built.largest_magnitude;
    return {std::move(facts), built.set};
  }

 private:
  const ValueType& type_at(size_t index) const { return table_.expression.columns()[index].type; }

  void add_array(Code series, Datum array) {
    const NumberRun run = table_.values.open(array);
    int64_t time = 0;
    const auto add_next = [&](double value) {
      if (std::isnan(value) && !std::exchange(has_gaps_in_arrays_, true)) {
        remark({.message =
                    concat("the windows of ", argument_, " that hold a NULL or NaN are left out"),
                .hint = "Fill the gaps first to have them take part."});
      }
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
    }
  }

  void check_large_value(const series::Point& point) {
    if (std::isinf(point.value)) {
      throw Error(ErrorCode::kBadValue,
                  concat(argument_, " has the value ", point.value, " ",
                         place_of(point, names_ ? &names_->values() : nullptr)),
                  "Make such values NULL to leave out the windows that hold them.");
    }
    if (std::exchange(watches_bigints_, false)) {
      remark({.is_warning = true,
              .message = concat(argument_, " has bigint values beyond 2^53, which are rounded"),
              .hint = "Subtract an offset from them."});
    }
  }

  std::string place_of(const series::Point& point, const ValueList* names) const {
    std::string place = concat("at ", table_.values.is_scalar() ? "time " : "position ",
                               times_.scale().text_of(point.time));
    if (names == nullptr) return place;
    return concat(place, " of series ",
                  pg::quoted(TextCast(names->type())((*names)[point.series])));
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
            has_rounded_times_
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
  uint64_t last_rest_ = 0;
  bool has_rounded_times_ = false;
  bool has_gaps_in_arrays_ = false;
  bool watches_bigints_;
};

}  // namespace

SeriesTable::SeriesTable(const Arguments& arguments, std::string_view argument)
    : expression(arguments, argument), values(value_column(expression)) {
  if (has_series()) expression.require_equality(0, expression.columns()[0].type);
  if (values.is_scalar()) require_times(expression, expression.columns().size() - 2, kShapes);
}

SeriesInput load_series(SqlCall& call, const SeriesTable& table, series::Scale scale) {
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
  return input;
}

}  // namespace pgp::pg
