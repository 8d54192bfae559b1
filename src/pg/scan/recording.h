// The rows of a volatile table expression. A call that starts over must not run the expression
// again.
#pragma once

#include "core/exec/call.h"
#include "pg/scan/row_source.h"

extern "C" {
#include "utils/tuplestore.h"
}

namespace pgp::pg {

// A recording spills to disk beyond work_mem, and lives in the memory context that it was made in.
class Recording : Immovable {
 public:
  explicit Recording(const std::vector<Column>& columns);
  ~Recording();

  void add(const Datum* values, const bool* nulls);
  void replay(Call& call, RowSink sink);

  uint64_t rows() const { return tuplestore_tuple_count(rows_); }

 private:
  TupleDesc row_;
  Tuplestorestate* rows_;
};

}  // namespace pgp::pg
