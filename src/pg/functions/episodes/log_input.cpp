#include "pg/functions/episodes/log_input.h"

#include "pg/functions/episodes/record_feed.h"
#include "pg/functions/mining/item_remarks.h"

extern "C" {
#include "utils/date.h"
#include "utils/timestamp.h"
}

namespace pgp::pg {
namespace {

bool fits(Millionths value) { return value >= INT64_MIN && value <= INT64_MAX; }

class LogSink : public RowSink {
 public:
  LogSink(SqlCall& call, const LogColumns& columns)
      : call_(call),
        columns_(columns),
        scale_(columns.time),
        events_(call, columns.event),
        jsonb_arrays_(watch_for_jsonb_arrays(columns.event)),
        feed_(call) {
    if (columns.sequence) sequences_.emplace(call, *columns.sequence);
    if (columns.has_event_arrays && columns.event.oid == BOOLOID) {
      remark(boolean_array_remark(Family::kEpisodes));
    }
  }

  void row(const Datum* values, const bool* nulls) override {
    for (size_t i = 0; i < columns_.count; ++i) {
      if (nulls[i]) [[unlikely]] {
        static constexpr std::string_view kReasons[] = {"a NULL sequence", "a NULL time",
                                                        "a NULL event", "a NULL tiebreak"};
        return skip(kReasons[i + 1 - columns_.time_index]);
      }
    }
    const Datum event = values[columns_.time_index + 1];
    if (!columns_.has_event_arrays) [[likely]] {
      const Code number = events_.add(event);
      add(values, {&number, 1});
    } else {
      elements_.clear();
      events_.add_elements(event, elements_);
      if (elements_.empty()) return skip("an array without events");
      add(values, elements_);
    }
    if (jsonb_arrays_.finds(events_.values())) remark(jsonb_array_remark(Family::kEpisodes));
  }

  LogInput finish() {
    engine::BuildLog job{.last = feed_.take_last(),
                         .sequences = std::min<size_t>(feed_.size(), 1),
                         .finer_records = records_in_millionths_,
                         .divisor = kMillion};
    LogFacts facts{Dictionary(call_, events_, job.event_codes), std::nullopt, scale_};
    job.types = facts.events.size();
    if (sequences_) job.sequences = group_equal(call_, *sequences_, job.sequence_groups);
    std::optional<ValueList> keys;
    if (sequences_) keys = std::move(*sequences_).take_values();
    sequences_.reset();
    const engine::BuildLog::Result built = call_.jobs().run(job);
    if (keys) facts.sequences = {std::move(*keys), std::move(job.sequence_groups)};
    facts.rows = built.log.count;
    facts.sequence_count = built.sequences;
    facts.has_merged_times = built.has_merged_times;
    return {std::move(facts), built.log};
  }

 private:
  void add(const Datum* values, std::span<const Code> events) {
    uint64_t rest = 0;
    const int64_t time = time_of(values[columns_.time_index], rest);
    const int64_t tiebreak = columns_.tiebreak ? columns_.tiebreak->integer(values[3]) : 0;
    const Code sequence = sequences_ ? sequences_->add(values[0]) : 0;
    for (const Code event : events) feed_.add({time, tiebreak, sequence, event}, rest);
  }

  // Sets `rest` if the time is rounded.
  int64_t time_of(Datum value, uint64_t& rest) {
    switch (columns_.time.oid) {
      case INT2OID:
      case INT4OID:
      case INT8OID:
        return columns_.time.integer(value);
      case DATEOID:
        if (DATE_NOT_FINITE(DatumGetDateADT(value))) throw not_finite(value);
        return DatumGetDateADT(value);
      case TIMESTAMPOID:
      case TIMESTAMPTZOID:
        if (TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value))) throw not_finite(value);
        return DatumGetTimestamp(value);
      case TIMEOID:
        return DatumGetTimeADT(value);
      case INTERVALOID:
        return elapsed_time_of(value);
      default:
        return fractional_time_of(value, rest);
    }
  }

  int64_t elapsed_time_of(Datum interval) const {
    const std::optional<Millionths> time = length_of_interval(interval);
    if (!time) throw not_finite(interval);
    if (has_months(interval)) {
      throw Error(
          ErrorCode::kBadValue,
          concat("a time of table_expr is ", text_of(interval), ", which has months or years"),
          "Their length varies. Subtract two timestamps instead of calling age(), or use "
          "extract(epoch FROM ...), for which a month has 30 days.");
    }
    if (!fits(*time))
      throw out_of_range(interval, "An interval must be shorter than 292,000 years.");
    return static_cast<int64_t>(*time);
  }

  // Times too large to count in millionths, such as nanoseconds, are fine as long as all are whole.
  int64_t fractional_time_of(Datum value, uint64_t& rest) {
    const std::optional<Rounded> rounded = round_number(columns_.time, value);
    if (!rounded) throw not_finite(value);
    const Millionths time = rounded->value;
    rest = rounded->rest;
    if (scale_.step == 1 && fits(time)) [[likely]] {
      are_all_whole_ = are_all_whole_ && static_cast<int64_t>(time) % kMillion == 0;
      return static_cast<int64_t>(time);
    }
    if (scale_.step == 1) records_in_millionths_ = feed_.size();
    if (!are_all_whole_ || time % kMillion != 0 || !fits(time / kMillion)) {
      throw out_of_range(
          value, "Times must fit bigint, and lie within 9.2e12 of zero if any has a fraction.");
    }
    scale_.step = kMillion;
    return static_cast<int64_t>(time / kMillion);
  }

  std::string text_of(Datum time) const { return quoted(TextCast(columns_.time)(time)); }

  Error out_of_range(Datum time, std::string detail) const {
    return {ErrorCode::kBadValue,
            concat("the times of table_expr are out of range at ", text_of(time)),
            "Subtract an offset from the times, or round them.", std::move(detail)};
  }

  Error not_finite(Datum time) const {
    return {ErrorCode::kBadValue,
            concat("a time of table_expr is ", text_of(time), ", which is not finite"),
            "Leave such rows out with a WHERE clause."};
  }

  SqlCall& call_;
  const LogColumns& columns_;
  TimeScale scale_;
  Interner events_;
  ValueWatch jsonb_arrays_;
  std::optional<Interner> sequences_;
  RecordFeed feed_;
  size_t records_in_millionths_ = 0;  // before the step became a million
  bool are_all_whole_ = true;
  Buffer<Code> elements_;
};

std::string hint_for_time(const ValueType& type) {
  const char* order = "The columns are (time, event) or (sequence, time, event).";
  if (type.oid == TIMETZOID) return "Convert it with (... AT TIME ZONE 'UTC')::time.";
  if (type.category() != TYPCATEGORY_STRING) return order;
  return concat("If it holds times as text, cast it with ::timestamptz or ::numeric. ", order);
}

}  // namespace

LogColumns::LogColumns(const TableExpr& table)
    : count(table.columns().size()), time_index(count > 2 ? 1 : 0) {
  if (count < 2 || count > 4) {
    throw table.wrong_column_count(
        "(time, event), (sequence, time, event) or (sequence, time, event, tiebreak)");
  }
  const auto type_at = [&](size_t index) { return table.columns()[index].type; };
  if (count > 2) {
    sequence = type_at(0);
    table.require_equality(0, *sequence);
  }
  time = type_at(time_index);
  if (!is_number(time) && !is_temporal(time)) {
    throw table.wrong_column_type(time_index,
                                  "a number, date, timestamp, timestamptz, time or interval",
                                  hint_for_time(time));
  }
  const std::optional<ValueType> element = type_at(time_index + 1).element();
  has_event_arrays = element.has_value();
  event = element.value_or(type_at(time_index + 1));
  table.require_equality(time_index + 1, event);
  if (count == 4) {
    tiebreak = type_at(3);
    if (!tiebreak->is_integer()) {
      throw table.wrong_column_type(3, "an integer",
                                    "It orders the rows of one time; a serial key will do.");
    }
  }
}

LogInput load_log(SqlCall& call, const TableExpr& table, const LogColumns& columns) {
  LogInput log = call.load<LogFacts>(table, "event log", [&](const CacheLookup&) {
    LogSink sink(call, columns);
    call.read(table, sink);
    return sink.finish();
  });
  if (log.has_merged_times) {
    call.remark({.message = "rounding to a millionth makes different times of one sequence equal",
                 .hint = "To keep them apart, multiply the times and the limits by 1000 or more."});
  }
  return log;
}

}  // namespace pgp::pg
