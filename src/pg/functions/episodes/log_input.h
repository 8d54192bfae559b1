// Reading an event log, from a row for each event or from an array for each sequence.
#pragma once

#include "core/episodes/counting.h"
#include "pg/call/sql_call.h"
#include "pg/types/dictionary.h"
#include "pg/types/texts.h"
#include "pg/types/time_type.h"

namespace pgp::pg {

// The columns of (time, event), (sequence, time, event) or (sequence, time, event, tiebreak).
struct LogColumns {
  // Throws 42804 for any other shape.
  explicit LogColumns(const TableExpr& table, std::string_view event_noun = "event");

  size_t count;
  size_t time_index;  // the event's column is the next
  std::optional<ValueType> sequence;
  ValueType time;
  ValueType event;
  bool has_event_arrays = false;  // then `event` is the type of their elements
  std::optional<ValueType> tiebreak;
  std::optional<Remark> misplaced_time;  // if the columns seem to be in another order
};

// (sequence, items[]), as a log whose times are positions: those of the elements, or of the rows of
// a two-dimensional array.
struct TraceColumns {
  // For a table of two columns. Throws 42804 unless they are those.
  explicit TraceColumns(const TableExpr& table);

  ValueType sequence;
  ValueType time;
  ValueType item;
};

// Sequences are numbered as they come; only results that name them need their order and their text.
struct SequenceKeys {
  Code sequence_of(size_t value) const { return groups.empty() ? value : groups[value]; }

  ValueList values;
  Buffer<Code> groups;  // see group_equal(); kNoCode for a sequence that the log does not hold
};

struct LogMetadata {
  // What a count is a share of.
  uint64_t population(episodes::Frequency frequency) const {
    return frequency == episodes::Frequency::kSequences ? sequence_count : rows;
  }

  Dictionary events;
  std::optional<SequenceKeys> sequences;
  TimeScale scale;
  size_t rows = 0;
  size_t sequence_count = 0;
  bool has_merged_times = false;  // by rounding
};

using LogInput = Loaded<LogMetadata>;

LogInput load_log(SqlCall& call, const TableExpr& table, const LogColumns& columns);

// The sequence_count includes the sequences without items, of which the log itself knows nothing.
// Throws 22000 if a sequence has two rows, or more than two dimensions.
LogInput load_traces(SqlCall& call, const TableExpr& table, const TraceColumns& columns);

// The sequences of a result's rows.
class SequenceNames : Immovable {
 public:
  // `sequences` has the number of each row's sequence.
  SequenceNames(Call& call, const LogInput& log, Buffer<Code> sequences);

  // The rows by their sequences' values, and otherwise as they were given.
  const Buffer<uint32_t>& order() const { return order_; }
  // NULL for a log that is one sequence.
  std::optional<Datum> of_row(size_t row) {
    return texts_ ? std::optional(texts_->datum(codes_[row])) : std::nullopt;
  }

 private:
  Buffer<Code> codes_;
  Buffer<uint32_t> order_;
  Dictionary names_;  // of just these sequences
  std::optional<Texts> texts_;
};

}  // namespace pgp::pg
