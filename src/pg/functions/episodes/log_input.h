// Reading an event log.
#pragma once

#include "core/episodes/event_log.h"
#include "pg/call/sql_call.h"
#include "pg/functions/episodes/time_type.h"
#include "pg/types/dictionary.h"

namespace pgp::pg {

// The columns of (time, event), (sequence, time, event) or (sequence, time, event, tiebreak).
struct LogColumns {
  // Throws 42804 for any other shape.
  explicit LogColumns(const TableExpr& table);

  size_t count;
  size_t time_index;  // the event's column is the next
  std::optional<ValueType> sequence;
  ValueType time;
  ValueType event;
  bool has_event_arrays = false;  // then `event` is the type of their elements
  std::optional<ValueType> tiebreak;
};

// Sequences are numbered as they come; only episode_occurrences needs their order and their text.
struct SequenceKeys {
  ValueList values;
  Buffer<Code> sequence_of_value;
};

class LogInput : public episodes::EventLog {
 public:
  LogInput(episodes::Timeline sorted, Dictionary event_values, std::optional<SequenceKeys> keys,
           const TimeScale& time_scale, bool merged_times)
      : EventLog(std::move(sorted)),
        events(std::move(event_values)),
        sequences(std::move(keys)),
        scale(time_scale),
        has_merged_times(merged_times) {}

  size_t bytes() const override;

  Dictionary events;
  std::optional<SequenceKeys> sequences;
  TimeScale scale;
  bool has_merged_times;  // by rounding
};

std::shared_ptr<const LogInput> load_log(SqlCall& call, const TableExpr& table,
                                         const LogColumns& columns);

}  // namespace pgp::pg
