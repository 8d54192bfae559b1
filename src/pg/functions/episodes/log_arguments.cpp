#include "pg/functions/episodes/log_arguments.h"

#include <algorithm>

#include "pg/functions/episodes/time_limit.h"

namespace pgp::pg {
namespace {

using episodes::Frequency;
using episodes::kNoLimit;

constexpr std::string_view kLimits[] = {kMaxSpan, kMinGap, kMaxGap};

void refuse_if_unordered(bool given, std::string_view what) {
  if (!given) return;
  throw Error(ErrorCode::kInvalidArgument, concat(what, " cannot be used with ordered => false"),
              "Leave it out, or use ordered episodes. Unordered ones are limited by max_span.");
}

std::optional<Code> event_argument(SqlCall& call, const LogInput& log, std::string_view name) {
  const std::optional<std::string> text = call.arguments().text(name);
  if (!text) return std::nullopt;
  return log.events.find(call, std::span(&*text, 1), name)[0];
}

}  // namespace

CountingArguments::CountingArguments(const Arguments& arguments,
                                     const std::optional<ValueType>& time,
                                     const std::optional<Remark>& misplaced_time) {
  counting_.frequency = arguments[kFrequency];
  counting_.ordered = arguments[kOrdered];
  counting_.limits.contiguous = arguments[kContiguous];
  const auto limit = [&](std::string_view name) {
    return TimeLimit(arguments, name, kLimits, misplaced_time);
  };
  if (arguments.datum(kMaxSpan)) max_span_ = limit(kMaxSpan).length(time);
  if (arguments.datum(kMinGap)) min_gap_ = limit(kMinGap).length(time);
  if (arguments.datum(kMaxGap)) max_gap_ = limit(kMaxGap).length(time);
  if (min_gap_ && max_gap_ && *min_gap_ > *max_gap_) {
    throw invalid_argument(kMinGap, concat("be at most max_gap (", limit(kMaxGap).text(), ")"),
                           limit(kMinGap).text(), "Lower min_gap or raise max_gap.");
  }
  for (const std::string_view name : kLimits) {
    if (!warning_ && time && arguments.datum(name))
      warning_ = limit(name).warning_of_missing_unit(*time);
  }
  if (counting_.ordered) return;
  for (const std::string_view name : {kMinGap, kMaxGap, kStartsWith, kEndsWith}) {
    refuse_if_unordered(arguments.datum(name).has_value(), name);
  }
  refuse_if_unordered(counting_.limits.contiguous, kContiguous);
  refuse_if_unordered(counting_.frequency == Frequency::kMinimal, "frequency => 'minimal'");
}

episodes::Counting CountingArguments::in(const TimeScale& scale) const {
  episodes::Counting counting = counting_;
  episodes::Limits& limits = counting.limits;
  if (max_span_) limits.max_span = saturated(*max_span_ / scale.step);
  if (max_gap_) limits.max_gap = saturated(*max_gap_ / scale.step);
  const Millionths min_gap = (min_gap_.value_or(0) + scale.step - 1) / scale.step;
  limits.min_gap = saturated(min_gap);
  // No step can keep such a min_gap, not even the one across the whole range of bigint.
  if (min_gap > kNoLimit) limits.max_gap = 0;
  return counting;
}

LogInput load_log(SqlCall& call, const LogArguments& arguments) {
  if (const std::optional<Remark>& warning = arguments.counting.warning()) call.remark(*warning);
  return load_log(call, arguments.table, arguments.columns);
}

void check_episode_size(size_t size) {
  if (size <= kMostEvents) return;
  throw Error(ErrorCode::kLimitExceeded,
              concat("an episode has ", size, " events, more than the limit of ", kMostEvents),
              "Give each episode as an array of its own.");
}

std::vector<std::string> events_argument(const Arguments& arguments, std::string_view name) {
  std::optional<std::vector<std::string>> events = arguments.texts(name);
  const char* hint = "List its events, as in '{A,B}'.";
  if (!events) throw Error(ErrorCode::kNullArgument, concat(name, " must not be NULL"), hint);
  if (events->empty()) throw invalid_argument(name, "have an event", "empty", hint);
  check_episode_size(events->size());
  return std::move(*events);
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
