// Reading (sequence, items[]) as an event log whose times are the positions: those of the
// elements, or of the rows of a two-dimensional array.
#pragma once

#include "pg/functions/episodes/log_input.h"

namespace pgp::pg {

struct TraceColumns {
  // For a table of two columns. Throws 42804 unless they are those.
  explicit TraceColumns(const TableExpr& table);

  ValueType sequence;
  ValueType time;
  ValueType item;
};

// Its sequence_count includes the sequences without items, of which the log itself knows nothing.
// Throws 22000 if a sequence has two rows, or more than two dimensions.
LogInput load_traces(SqlCall& call, const TableExpr& table, const TraceColumns& columns);

}  // namespace pgp::pg
