// The columns that a call of table_of gives: their names, types and collations.
//
// An aggregate is told only its arguments' types, and by the time it runs the planner has replaced
// the columns of views and subqueries by their expressions. Names matter, since a flag's name is
// its item. So the planner's support functions note the columns in the call while they can be seen,
// and a name that was gone by then is taken from the statement's text.
#pragma once

#include "pg/scan/row_source.h"

namespace pgp::pg {

// Notes the columns of each call of table_of in `tree`, an expression of the query that `root` is
// planning, and in the rest of that query. Call inside guarded().
void note_call_columns(PlannerInfo* root, Node* tree);

struct CallColumns {
  // For a call of the aggregate's transition or final function.
  static CallColumns of(FunctionCallInfo fcinfo);

  int arguments = 0;    // that the user has written
  bool is_row = false;  // the one argument is a row, whose fields are the columns
  // Nothing for a record whose fields only its values can tell.
  std::optional<std::vector<Column>> columns;
};

// The fields that have not been dropped.
std::vector<Column> columns_of(TupleDesc row);

}  // namespace pgp::pg
