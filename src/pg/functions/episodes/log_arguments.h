// The arguments that the episode functions share, and mine_episodes, which also runs on shards.
#pragma once

#include "core/episodes/search.h"
#include "pg/functions/episodes/counting_arguments.h"
#include "pg/functions/episodes/log_input.h"
#include "pg/functions/mining/given_patterns.h"
#include "pg/functions/mining/mining_arguments.h"

namespace pgp::pg {

inline const Declaration kMineEpisodes{
    "mine_episodes",
    {kTableExpr, kMinSupport, kMinCount, kMaxSpan, kMinGap, kMaxGap, kContiguous, kFrequency,
     kOrdered, kRepeats, kMinSize, kMaxSize, kTopK, kStartsWith, kEndsWith, kParams},
    kEpisodeColumns,
    top_k_rows};

// An event log that is checked but not yet read, and how its episodes are counted.
struct LogArguments {
  explicit LogArguments(const Arguments& arguments)
      : table(arguments, kTableExpr),
        columns(table),
        counting(arguments, columns.time, columns.misplaced_time) {}

  TableExpr table;
  LogColumns columns;
  CountingArguments counting;
};

// Loads the log, and sends the warning about the limits, if there is one.
LogInput load_log(SqlCall& call, const LogArguments& arguments);

// Throws 54000 for a given episode that is too long.
void check_episode_size(size_t size);
// The given episodes in the log's codes, after check_episode_size().
PatternList episodes_in_log(Call& call, const GivenPatterns& given);

// Adds repeats, starts_with and ends_with. Throws 22023 if the events' type cannot read one.
episodes::MiningRequest mining_request(SqlCall& call, const LogInput& log,
                                       const LogArguments& arguments, const Thresholds& thresholds,
                                       const Selection& selection);

}  // namespace pgp::pg
