#include "pg/functions/episodes/log_input.h"

#include "core/exec/loops.h"
#include "core/exec/sort.h"
#include "pg/functions/mining/item_remarks.h"
#include "pg/reader/reader.h"

namespace pgp::pg {
namespace {

LogInput read_log(SqlCall& call, const TableExpr& table, const LogColumns& columns) {
  std::vector<ColumnRole> roles{{Role::kTime, "a NULL time"}, {Role::kItems, "a NULL event"}};
  if (columns.sequence) roles.insert(roles.begin(), {Role::kKey, "a NULL sequence"});
  if (columns.tiebreak) roles.push_back({Role::kTiebreak, "a NULL tiebreak"});
  Decoded decoded = read_columns(call, table, std::move(roles));
  const ValueList& events = decoded.values[engine::kItemList];
  ValueList& keys = decoded.values[engine::kKeyList];
  notice_odd_items(call, Family::kEpisodes, events, columns.has_event_arrays);

  engine::BuildLog job{.last = std::move(decoded.slice), .times = std::move(decoded.recoding)};
  LogMetadata log{Dictionary(call, events, job.event_codes), std::nullopt,
                  std::move(decoded.scale)};
  job.types = log.events.size();
  job.sequences = columns.sequence ? group_equal(call, keys, job.sequence_groups)
                                   : std::min<size_t>(decoded.rows, 1);
  const engine::BuildLog::Result built = call.jobs().run(job);
  if (columns.sequence) log.sequences = {std::move(keys), std::move(job.sequence_groups)};
  log.rows = built.log.count;
  log.sequence_count = built.sequences;
  log.has_merged_times = built.has_merged_times;
  return {std::move(log), built.log};
}

LogInput read_traces(SqlCall& call, const TableExpr& table, const TraceColumns& columns) {
  Decoded decoded = read_columns(call, table, {{Role::kKey, "a NULL sequence"}, {Role::kSteps}});
  const ValueList& items = decoded.values[engine::kItemList];
  ValueList& keys = decoded.values[engine::kKeyList];
  notice_odd_items(call, Family::kItemsets, items, true);

  engine::BuildLog job{.last = std::move(decoded.slice), .rows_are_sequences = true};
  LogMetadata log{Dictionary(call, items, job.event_codes), std::nullopt,
                  TimeScale::of(columns.time)};
  job.types = log.events.size();
  log.sequence_count = job.sequences = group_equal(call, keys, job.sequence_groups);
  engine::BuildLog::Result built = call.jobs().run(job);
  if (built.repeated_key) {
    throw Error(ErrorCode::kBadValue,
                concat("sequence ", quoted(TextCast(columns.sequence)(keys[*built.repeated_key])),
                       " has several rows in table_expr"),
                "If each array is one step, select (sequence, time, items[]).",
                "In (sequence, items[]) an array is a whole sequence.");
  }
  log.sequences = {std::move(keys), std::move(built.sequence_of_key)};
  log.rows = built.log.count;
  return {std::move(log), built.log};
}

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
  LogInput log = call.load<LogMetadata>(
      table, "event log", [&](const CacheLookup&) { return read_log(call, table, columns); });
  if (columns.misplaced_time) call.remark(*columns.misplaced_time);
  if (log.has_merged_times) {
    call.remark({.message = "rounding to a millionth makes different times of one sequence equal",
                 .hint = "To keep them apart, multiply the times and the limits by 1000 or more."});
  }
  return log;
}

TraceColumns::TraceColumns(const TableExpr& table)
    : sequence(table.columns()[0].type), time(ValueType::of(INT8OID, InvalidOid)) {
  const std::optional<ValueType> element = table.columns()[1].type.element();
  if (!element) {
    throw table.wrong_column_type(
        1, "an array",
        "Select (sequence, time, item) or (sequence, items[]). If the rows are one long sequence "
        "of (time, event), call mine_episodes, since mine_sequences counts each sequence once.");
  }
  item = *element;
  table.require_equality(0, sequence);
  table.require_equality(1, item);
}

LogInput load_traces(SqlCall& call, const TableExpr& table, const TraceColumns& columns) {
  return call.load<LogMetadata>(
      table, "traces", [&](const CacheLookup&) { return read_traces(call, table, columns); });
}

SequenceNames::SequenceNames(Call& call, const LogInput& log, Buffer<Code> sequences)
    : codes_(std::move(sequences)), order_(iota_buffer<uint32_t>(call, codes_.size())) {
  if (!log.sequences) return;
  const SequenceKeys& keys = *log.sequences;
  Buffer<Code> code_of = filled_buffer(call, log.sequence_count, kNoCode);
  for (const Code sequence : codes_) {
    call.check();
    code_of[sequence] = 0;
  }
  Interner interner(call, keys.values.type());
  for (size_t i = 0; i < keys.values.size(); ++i) {
    call.check();
    const Code sequence = keys.sequence_of(i);
    if (sequence != kNoCode && code_of[sequence] != kNoCode) {
      code_of[sequence] = interner.add(keys.values[i]);
    }
  }
  Buffer<Code> ranks;
  names_ = Dictionary(call, interner.values(), ranks);
  recode(call, codes_, code_of);
  recode(call, codes_, ranks);
  texts_.emplace(names_.values());
  radix_sort(call, order_, std::bit_width(names_.size()), [&](uint32_t i) { return codes_[i]; });
}

}  // namespace pgp::pg
