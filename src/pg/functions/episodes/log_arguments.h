// The arguments that the episode functions share.
#pragma once

#include "core/episodes/search.h"
#include "pg/functions/episodes/counting_arguments.h"
#include "pg/functions/episodes/log_input.h"

namespace pgp::pg {

// Checked, but not yet read.
struct LogArguments {
  explicit LogArguments(const Arguments& arguments)
      : table(arguments, "table_expr"), columns(table), counting(arguments, columns.time) {}

  TableExpr table;
  LogColumns columns;
  CountingArguments counting;
};

// Adds repeats, starts_with and ends_with. Throws 22023 if the events' type cannot read one.
episodes::MiningRequest mining_request(SqlCall& call, const LogInput& log,
                                       const LogArguments& arguments, const Thresholds& thresholds,
                                       const Selection& selection);

}  // namespace pgp::pg
