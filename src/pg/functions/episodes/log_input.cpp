#include "pg/functions/episodes/log_input.h"

#include "engine/jobs/log_draft.h"
#include "pg/feed/leader_feed.h"
#include "pg/functions/episodes/event_feed.h"
#include "pg/functions/episodes/record_slices.h"
#include "pg/functions/episodes/time_reader.h"
#include "pg/functions/mining/item_remarks.h"

namespace pgp::pg {
namespace {

class LogSink : public RowSink {
 public:
  LogSink(SqlCall& call, const LogColumns& columns)
      : call_(call),
        columns_(columns),
        times_(call, columns.time, "table_expr"),
        events_(call, columns.event),
        jsonb_arrays_(watch_for_jsonb_arrays(columns.event)),
        records_(call) {
    if (columns.sequence) sequences_.emplace(call, *columns.sequence);
    if (columns.has_event_arrays && columns.event.oid == BOOLOID) {
      remark(boolean_array_remark(Family::kEpisodes));
    }
  }

  void row(const Datum* values, const bool* nulls) override {
    ++rows_seen_;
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
    watch_events();
  }

  void read(const TableExpr& table) {
    if (!counts_exactly(columns_.time) || !may_feed(call_, table)) {
      call_.read(table, *this);
      return;
    }
    const RowFilterRecipe recipe =
        event_feed(call_.jobs().run(engine::OpenEventFeed{sequences_.has_value()}));
    const uint64_t rows = call_.read(table, *this, &recipe);
    fed_rows_ = rows - rows_seen_;
    call_.jobs().run(records_.take_last());
    std::vector<Interner*> listed{&events_};
    if (sequences_) listed.push_back(&*sequences_);
    take_in_feed(call_, fed_rows_, listed);
    watch_events();
  }

  LogInput finish() {
    engine::BuildLog job{.last = records_.take_last(),
                         .sequences = std::min<size_t>(records_.size() + fed_rows_, 1)};
    LogFacts facts{Dictionary(call_, events_, job.event_codes), std::nullopt,
                   times_.finish(job.times)};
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
  void watch_events() {
    if (jsonb_arrays_.finds(events_.values())) call_.remark(jsonb_array_remark(Family::kEpisodes));
  }

  void add(const Datum* values, std::span<const Code> events) {
    const Time time = times_.read(values[columns_.time_index], events.size());
    const int64_t tiebreak = columns_.tiebreak ? columns_.tiebreak->integer(values[3]) : 0;
    const Code sequence = sequences_ ? sequences_->add(values[0]) : 0;
    for (const Code event : events)
      records_.add({time.steps, tiebreak, sequence, event}, time.rest);
  }

  SqlCall& call_;
  const LogColumns& columns_;
  TimeReader times_;
  Interner events_;
  ValueWatch jsonb_arrays_;
  std::optional<Interner> sequences_;
  RecordSlices records_;
  uint64_t rows_seen_ = 0;
  uint64_t fed_rows_ = 0;
  Buffer<Code> elements_;
};

}  // namespace

LogColumns::LogColumns(const TableExpr& table, std::string_view event_noun)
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
  require_times(table, time_index, "(time, event) or (sequence, time, event)");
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
  const std::array<std::string_view, 3> roles{"sequence", "time", event_noun};
  misplaced_time = misplaced_time_remark(table, time_index, std::span(roles).last(time_index + 2));
}

LogInput load_log(SqlCall& call, const TableExpr& table, const LogColumns& columns) {
  LogInput log = call.load<LogFacts>(table, "event log", [&](const CacheLookup&) {
    LogSink sink(call, columns);
    sink.read(table);
    return sink.finish();
  });
  if (columns.misplaced_time) call.remark(*columns.misplaced_time);
  if (log.has_merged_times) {
    call.remark({.message = "rounding to a millionth makes different times of one sequence equal",
                 .hint = "To keep them apart, multiply the times and the limits by 1000 or more."});
  }
  return log;
}

}  // namespace pgp::pg
