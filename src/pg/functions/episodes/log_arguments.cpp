#include "pg/functions/episodes/log_arguments.h"

namespace pgp::pg {
namespace {

std::optional<Code> event_argument(SqlCall& call, const LogInput& log, std::string_view name) {
  const std::optional<std::string> text = call.arguments().text(name);
  if (!text) return std::nullopt;
  return log.events.find(call, std::span(&*text, 1), name)[0];
}

}  // namespace

episodes::MiningRequest mining_request(SqlCall& call, const LogInput& log,
                                       const LogArguments& arguments, const Thresholds& thresholds,
                                       const Selection& selection) {
  return {.counting = arguments.counting.in(log.scale),
          .thresholds = thresholds,
          .selection = selection,
          .repeats = call.arguments().boolean("repeats").value_or(true),
          .starts_with = event_argument(call, log, "starts_with"),
          .ends_with = event_argument(call, log, "ends_with")};
}

}  // namespace pgp::pg
