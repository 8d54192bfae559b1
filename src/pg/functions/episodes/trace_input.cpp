#include "pg/functions/episodes/trace_input.h"

#include "pg/functions/episodes/record_slices.h"
#include "pg/functions/mining/item_remarks.h"

namespace pgp::pg {
namespace {

class TraceSink : public RowSink {
 public:
  TraceSink(SqlCall& call, const TraceColumns& columns)
      : call_(call),
        columns_(columns),
        sequences_(call, columns.sequence),
        items_(call, columns.item),
        jsonb_arrays_(watch_for_jsonb_arrays(columns.item)),
        records_(call) {
    if (columns.item.oid == BOOLOID) remark(boolean_array_remark(Family::kItemsets));
  }

  void row(const Datum* values, const bool* nulls) override {
    if (nulls[0]) return skip("a NULL sequence");
    if (sequences_.add(values[0]) != rows_++) throw two_rows(values[0]);
    if (nulls[1]) return;
    elements_.clear();
    const ArrayView array(values[1]);
    if (array.dimensions() > 2) throw too_many_dimensions(values[0], array);
    const size_t step_size = array.dimensions() == 2 ? array.extent(1) : 1;
    items_.add_elements(array, elements_);
    size_t place = 0;
    for (const Code item : elements_) {
      while (array.is_null(place)) ++place;
      records_.add({static_cast<int64_t>(place++ / step_size) + 1, 0, filled_, item});
    }
    filled_ += elements_.empty() ? 0 : 1;
    if (jsonb_arrays_.finds(items_.values())) remark(jsonb_array_remark(Family::kItemsets));
  }

  LogInput finish() {
    refuse_equal_sequences();
    engine::BuildLog job{.last = records_.take_last(), .sequences = filled_};
    LogFacts facts{Dictionary(call_, items_, job.event_codes), std::nullopt,
                   TimeScale(columns_.time)};
    job.types = facts.events.size();
    const engine::BuildLog::Result built = call_.jobs().run(job);
    facts.rows = built.log.count;
    facts.sequence_count = rows_;
    return {std::move(facts), built.log};
  }

 private:
  // Such as 1.0 and 1.00, which the interner keeps apart.
  void refuse_equal_sequences() {
    Buffer<Code> groups;
    const size_t distinct = group_equal(call_, sequences_, groups);
    Buffer<bool> is_seen = filled_buffer(call_, groups.empty() ? 0 : distinct, false);
    for (size_t i = 0; i < groups.size(); ++i) {
      call_.check();
      if (std::exchange(is_seen[groups[i]], true)) throw two_rows(sequences_.values()[i]);
    }
  }

  Error too_many_dimensions(Datum sequence, const ArrayView& array) const {
    return {ErrorCode::kBadValue,
            concat("sequence ", quoted(TextCast(columns_.sequence)(sequence)),
                   " of table_expr is an array of ", array.dimensions(), " dimensions"),
            "Give an element for each step, or two dimensions with a row for each step."};
  }

  Error two_rows(Datum sequence) const {
    return {ErrorCode::kBadValue,
            concat("sequence ", quoted(TextCast(columns_.sequence)(sequence)),
                   " has several rows in table_expr"),
            "If each array is one step, select (sequence, time, items[]).",
            "In (sequence, items[]) an array is a whole sequence."};
  }

  SqlCall& call_;
  const TraceColumns& columns_;
  Interner sequences_;
  Interner items_;
  ValueWatch jsonb_arrays_;
  RecordSlices records_;
  size_t rows_ = 0;
  Code filled_ = 0;  // the rows with an item
  Buffer<Code> elements_;
};

}  // namespace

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
  return call.load<LogFacts>(table, "traces", [&](const CacheLookup&) {
    TraceSink sink(call, columns);
    call.read(table, sink);
    return sink.finish();
  });
}

}  // namespace pgp::pg
