// The arguments that the episode functions share, and mine_episodes, which also runs on shards.
#pragma once

#include "core/episodes/counting.h"
#include "core/episodes/search.h"
#include "pg/call/arguments.h"
#include "pg/functions/episodes/log_input.h"
#include "pg/functions/mining/given_patterns.h"
#include "pg/functions/mining/mining_arguments.h"
#include "pg/types/time_type.h"

namespace pgp::pg {

inline constexpr Argument kMaxSpan{"max_span", ANYCOMPATIBLEOID};
inline constexpr Argument kMinGap{"min_gap", ANYCOMPATIBLEOID};
inline constexpr Argument kMaxGap{"max_gap", ANYCOMPATIBLEOID};
inline constexpr BoolArgument kContiguous{"contiguous", "false"};
inline constexpr BoolArgument kOrdered{"ordered", "true"};
inline constexpr BoolArgument kRepeats{"repeats", "true"};
inline constexpr Argument kStartsWith{"starts_with", TEXTOID};
inline constexpr Argument kEndsWith{"ends_with", TEXTOID};
inline const OptionArgument<episodes::Frequency> kFrequency{
    "frequency",
    {{"non_overlapped", episodes::Frequency::kNonOverlapped},
     {"minimal", episodes::Frequency::kMinimal},
     {"sequences", episodes::Frequency::kSequences}}};

class CountingArguments {
 public:
  // Throws 22023 for a bad value, a limit of the wrong kind for `time`, or options that conflict.
  // A coordinator has no `time`, and checks the rest. `misplaced_time` says why `time` may be the
  // type of the wrong column.
  CountingArguments(const Arguments& arguments, const std::optional<ValueType>& time,
                    const std::optional<Remark>& misplaced_time = {});

  episodes::Counting in(const TimeScale& scale) const;
  // A warning about a limit that is valid, but probably not what was meant.
  const std::optional<Remark>& warning() const { return warning_; }

 private:
  episodes::Counting counting_;
  std::optional<Millionths> max_span_;
  std::optional<Millionths> min_gap_;
  std::optional<Millionths> max_gap_;
  std::optional<Remark> warning_;
};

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

inline constexpr size_t kMostEvents = 1'000'000;

// Throws 54000 for a given episode that is too long.
void check_episode_size(size_t size);
// An argument that lists at least one event. Throws 22004, 22023 or 54000.
std::vector<std::string> events_argument(const Arguments& arguments, std::string_view name);
// The given episodes in the log's codes, after check_episode_size().
PatternList episodes_in_log(Call& call, const GivenPatterns& given);

// Adds repeats, starts_with and ends_with. Throws 22023 if the events' type cannot read one.
episodes::MiningRequest mining_request(SqlCall& call, const LogInput& log,
                                       const LogArguments& arguments, const Thresholds& thresholds,
                                       const Selection& selection);

}  // namespace pgp::pg
