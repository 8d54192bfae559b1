#include "pg/scan/recording.h"

#include "pg/base/scratch.h"

namespace pgp::pg {

Recording::Recording(const std::vector<Column>& columns)
    : row_(guarded([&] {
        TupleDesc row = CreateTemplateTupleDesc(static_cast<int>(columns.size()));
        for (size_t i = 0; i < columns.size(); ++i) {
          TupleDescInitEntry(row, static_cast<AttrNumber>(i + 1), nullptr, columns[i].type.oid, -1,
                             0);
        }
#if PG_VERSION_NUM >= 190000
        TupleDescFinalize(row);
#endif
        return row;
      })),
      rows_(guarded([] { return tuplestore_begin_heap(false, false, work_mem); })) {
}

Recording::~Recording() {
  // After an error the abort removes the tuplestore's file.
  if (std::uncaught_exceptions() == 0) tuplestore_end(rows_);
}

void Recording::add(const Datum* values, const bool* nulls) {
  guarded([&] {
    tuplestore_putvalues(rows_, row_, const_cast<Datum*>(values), const_cast<bool*>(nulls));
  });
}

void Recording::replay(Call& call, RowSink sink) {
  TupleTableSlot* slot = guarded([&] {
    tuplestore_rescan(rows_);
    return MakeSingleTupleTableSlot(row_, &TTSOpsMinimalTuple);
  });
  const auto advance = [&] {
    if (!tuplestore_gettupleslot(rows_, true, false, slot)) return false;
    slot_getallattrs(slot);
    return true;
  };
  const Scratch per_row;
  while (guarded(advance)) {
    call.check();
    const InContext in_row(per_row);
    sink(slot->tts_values, slot->tts_isnull);
    per_row.reset();
  }
}

}  // namespace pgp::pg
