// The arguments that the episode functions share.
#pragma once

#include "core/episodes/search.h"
#include "pg/functions/episodes/counting_arguments.h"
#include "pg/functions/episodes/log_input.h"
#include "pg/functions/mining/given_patterns.h"

namespace pgp::pg {

// Checked, but not yet read.
struct LogArguments {
  explicit LogArguments(const Arguments& arguments)
      : table(arguments, "table_expr"),
        columns(table),
        counting(arguments, columns.time, columns.misplaced_time) {}

  TableExpr table;
  LogColumns columns;
  CountingArguments counting;
};

// Also passes on the warning about the limits, if there is one.
LogInput load_log(SqlCall& call, const LogArguments& arguments);

// Throws 54000 for a given episode that is too long.
void check_episode_size(size_t size);
// In the log's codes. It checks their sizes.
PatternList episodes_in_log(Call& call, const GivenPatterns& given);

// Adds repeats, starts_with and ends_with. Throws 22023 if the events' type cannot read one.
episodes::MiningRequest mining_request(SqlCall& call, const LogInput& log,
                                       const LogArguments& arguments, const Thresholds& thresholds,
                                       const Selection& selection);

}  // namespace pgp::pg
