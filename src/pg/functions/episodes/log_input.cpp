#include "pg/functions/episodes/log_input.h"

extern "C" {
#include "utils/date.h"
#include "utils/timestamp.h"
}

namespace pgp::pg {
namespace {

using episodes::Record;

constexpr size_t kGrain = 1 << 17;

bool fits(Millionths value) { return value >= INT64_MIN && value <= INT64_MAX; }

class LogSink : public RowSink {
 public:
  LogSink(Call& call, const LogColumns& columns)
      : call_(call), columns_(columns), scale_(columns.time), events_(call, columns.event) {
    if (columns.sequence) sequences_.emplace(call, *columns.sequence);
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
      return add(values, events_.add(event));
    }
    elements_.clear();
    events_.add_elements(event, elements_);
    if (elements_.empty()) skip("an array without events");
    for (const Code element : elements_) add(values, element);
  }

  std::shared_ptr<LogInput> finish() {
    Buffer<Code> codes;
    Dictionary events(call_, events_, codes);
    std::optional<SequenceKeys> keys;
    Buffer<Code> sequence_of(1, 0);
    size_t sequences = records_.empty() ? 0 : 1;
    if (sequences_) sequences = group_equal(call_, *sequences_, sequence_of);
    call_.parallel_ranges(records_.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
      for (Record& record : std::span(records_.data() + begin, end - begin)) {
        record.event = codes[record.event];
        record.sequence = sequence_of[record.sequence];
      }
    });
    if (sequences_) {
      keys = SequenceKeys{ValueList(sequences_->values().type()), std::move(sequence_of)};
      for (size_t i = 0; i < sequences_->size(); ++i) {
        call_.check();
        keys->values.push_back(sequences_->values()[i]);
      }
      sequences_.reset();
    }
    episodes::Timeline timeline =
        make_timeline(call_, std::move(records_), sequences, events.size());
    return std::make_shared<LogInput>(std::move(timeline), std::move(events), std::move(keys),
                                      scale_);
  }

 private:
  void add(const Datum* values, Code event) {
    const int64_t time = time_of(values[columns_.time_index]);
    records_.push_back({.time = time,
                        .tiebreak = columns_.tiebreak ? columns_.tiebreak->integer(values[3]) : 0,
                        .sequence = sequences_ ? sequences_->add(values[0]) : 0,
                        .event = event});
  }

  int64_t time_of(Datum value) {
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
      default:
        return fractional_time_of(value);
    }
  }

  // Times too large to count in millionths, such as nanoseconds, are fine as long as all are whole.
  int64_t fractional_time_of(Datum value) {
    const std::optional<Millionths> time = millionths_of(columns_.time, value);
    if (!time) throw not_finite(value);
    if (scale_.step == 1 && fits(*time)) [[likely]] {
      return static_cast<int64_t>(*time);
    }
    bool all_whole = *time % kMillion == 0;
    for (size_t i = 0; scale_.step == 1 && i < records_.size(); ++i) {
      if (i % kGrain == 0) call_.check();
      all_whole = all_whole && records_[i].time % kMillion == 0;
      records_[i].time /= kMillion;
    }
    if (!all_whole || !fits(*time / kMillion)) {
      throw Error(ErrorCode::kBadValue,
                  concat("the times of table_expr are out of range at ", text_of(value)),
                  "Subtract an offset from the times, or round them.",
                  "Times must fit bigint, and lie within 9.2e12 of zero if any has a fraction.");
    }
    scale_.step = kMillion;
    return static_cast<int64_t>(*time / kMillion);
  }

  std::string text_of(Datum time) const { return quoted(TextCast(columns_.time)(time)); }

  Error not_finite(Datum time) const {
    return {ErrorCode::kBadValue,
            concat("a time of table_expr is ", text_of(time), ", which is not finite"),
            "Leave such rows out with a WHERE clause."};
  }

  Call& call_;
  const LogColumns& columns_;
  TimeScale scale_;
  Interner events_;
  std::optional<Interner> sequences_;
  Buffer<Record> records_;
  Buffer<Code> elements_;
};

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
  if (!is_number(time) && !is_date_or_timestamp(time)) {
    throw table.wrong_column_type(time_index, "a number, date, timestamp or timestamptz",
                                  "The columns are (time, event) or (sequence, time, event).");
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

size_t LogInput::bytes() const {
  return EventLog::bytes() + events.bytes() +
         (sequences ? sequences->values.bytes() + sequences->sequence_of_value.bytes() : 0);
}

std::shared_ptr<const LogInput> load_log(SqlCall& call, const TableExpr& table,
                                         const LogColumns& columns) {
  return call.load<LogInput>(table, "event log", [&] {
    LogSink sink(call, columns);
    call.read(table, sink);
    return sink.finish();
  });
}

}  // namespace pgp::pg
