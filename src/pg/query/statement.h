// Running a plan that SPI does not hold. Other extensions see one statement, as they would for a
// cursor. Call these inside guarded(); after an error the abort ends the statement.
#pragma once

#include "pg/base/scratch.h"

namespace pgp::pg {

// Gives each row of a statement to `take`, where the executor has it, until that returns false. The
// values, and what `take` allocates, are valid for that row only. `take` may throw.
class RowReceiver : public DestReceiver {
 public:
  using Take = FunctionRef<bool(const Datum* values, const bool* nulls)>;

  explicit RowReceiver(Take take)
      : DestReceiver{receive, [](DestReceiver*, int, TupleDesc) {}, [](DestReceiver*) {},
                     [](DestReceiver*) {}, DestTuplestore},
        take_(take) {}

 private:
  static bool receive(TupleTableSlot* slot, DestReceiver* receiver);

  Take take_;
  Scratch per_row_;
};

// `source` is the text that logs show. The statement has the active snapshot.
QueryDesc* start_statement(PlannedStmt* plan, const char* source, ParamListInfo parameters);

// Runs until the rows end or `receiver` declines more.
void run_statement(QueryDesc* statement, DestReceiver* receiver);

// Makes the next run begin anew, under the values that the parameters then have. Subplans keep
// their results, so none may use a parameter that changes.
void restart_statement(QueryDesc* statement);

void end_statement(QueryDesc* statement);

// A statement that names the plan's tables and columns, and returns no rows.
void run_without_rows(const PlannedStmt& plan, const char* source);

// What the current role may do. These ask no other extension, whose hooks expect a running
// statement, and raise no error of their own. Call them inside guarded().
bool may_execute(Oid function);

// Whether the executor would let the role read the plan's tables and columns.
bool may_read(const PlannedStmt& plan);

}  // namespace pgp::pg
