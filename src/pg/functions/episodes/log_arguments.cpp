#include "pg/functions/episodes/log_arguments.h"

namespace pgp::pg {
namespace {

std::optional<Code> event_argument(SqlCall& call, const LogInput& log, std::string_view name) {
  const std::optional<std::string> text = call.arguments().text(name);
  if (!text) return std::nullopt;
  return log.events.find(call, std::span(&*text, 1), name)[0];
}

}  // namespace

LogInput load_log(SqlCall& call, const LogArguments& arguments) {
  if (const std::optional<Remark>& warning = arguments.counting.warning()) call.remark(*warning);
  return load_log(call, arguments.table, arguments.columns);
}

void check_episode_size(size_t size) {
  constexpr size_t kMostEvents = 1'000'000;
  if (size <= kMostEvents) return;
  throw Error(ErrorCode::kLimitExceeded,
              concat("an episode has ", size, " events, more than the limit of ", kMostEvents),
              "Give each episode as an array of its own.");
}

PatternList episodes_in_log(Call& call, const GivenPatterns& given) {
  PatternList in_log;
  Buffer<Code> events;
  for (size_t i = 0; i < given.size(); ++i) {
    call.check();
    check_episode_size(given[i].size());
    events.clear();
    for (const Code event : given[i]) events.push_back(given.in_table[event]);
    in_log.add({events});
  }
  return in_log;
}

episodes::MiningRequest mining_request(SqlCall& call, const LogInput& log,
                                       const LogArguments& arguments, const Thresholds& thresholds,
                                       const Selection& selection) {
  return {.counting = arguments.counting.in(log.scale),
          .thresholds = thresholds,
          .selection = selection,
          .repeats = call.arguments()[kRepeats],
          .starts_with = event_argument(call, log, kStartsWith),
          .ends_with = event_argument(call, log, kEndsWith)};
}

}  // namespace pgp::pg
