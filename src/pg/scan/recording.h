// The rows of a volatile table expression. A call that starts over must not run it again.
#pragma once

#include "core/exec/call.h"
#include "pg/query/table_expr.h"
#include "pg/scan/row_sink.h"

extern "C" {
#include "utils/tuplestore.h"
}

namespace pgp::pg {

// It spills to disk beyond work_mem, and lives in the memory context that it was made in.
class Recording : Immovable {
 public:
  explicit Recording(const TableExpr& table);
  ~Recording();

  void add(const Datum* values, const bool* nulls);
  void replay(Call& call, RowSink& sink);

  // With those that a RowFilter dropped.
  uint64_t rows_read = 0;

 private:
  TupleDesc row_;
  Tuplestorestate* rows_;
};

}  // namespace pgp::pg
