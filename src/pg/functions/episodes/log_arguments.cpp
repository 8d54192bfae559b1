#include "pg/functions/episodes/log_arguments.h"

#include <algorithm>

extern "C" {
#include "datatype/timestamp.h"
}

namespace pgp::pg {
namespace {

using episodes::Frequency;
using episodes::kNoLimit;

constexpr std::string_view kLimits[] = {kMaxSpan, kMinGap, kMaxGap};

// One of kLimits. PostgreSQL gives them all one type, so a quoted one takes that of the others.
class Limit {
 public:
  Limit(const Arguments& arguments, std::string_view name,
        const std::optional<Remark>& misplaced_time)
      : name_(name),
        value_(arguments.datum(name).value_or(0)),
        type_(ValueType::of(arguments.type(name), InvalidOid)),
        misplaced_time_(misplaced_time) {
    for (const std::string_view each : kLimits) {
      if (arguments.datum(each)) given_.emplace_back(each);
    }
  }

  std::string text() const { return quoted(TextCast(type_)(value_)); }

  std::optional<Millionths> length(const std::optional<ValueType>& time) const {
    if (time) return length_for(*time);
    if (is_text()) return std::nullopt;
    return length_for(ValueType::of(type_.oid == INTERVALOID ? TIMESTAMPOID : INT8OID, InvalidOid));
  }

  // Zero is the same in every unit.
  std::optional<Remark> warning_of_missing_unit(const ValueType& time) const {
    if (!is_temporal(time) || length_for(time) == 0) return std::nullopt;
    if (time.oid != DATEOID && is_bare_number()) {
      return Remark{.is_warning = true,
                    .message = concat(name_, " ", text(), " has no unit, so it is read as seconds"),
                    .hint = "Write it with a unit, as in '30 s', '30 min' or '30 days'."};
    }
    if (time.oid == DATEOID && type_.oid == INTERVALOID && given_.size() > 1 &&
        length_for(time) < USECS_PER_HOUR) {
      return Remark{.is_warning = true,
                    .message = concat(name_, " is ", text(), ", but the times are whole days"),
                    .hint = "Beside an interval, PostgreSQL reads '7' as seconds. Write '7 days'."};
    }
    return std::nullopt;
  }

 private:
  // A literal without a type arrives as text.
  bool is_text() const {
    return type_.oid == TEXTOID || type_.oid == VARCHAROID || type_.oid == BPCHAROID;
  }

  // A number without a unit, as in 7 or '7'.
  bool is_bare_number() const {
    if (!is_text()) return is_number(type_);
    return varlena_bytes(value_).find_first_not_of("0123456789.+-eE \t\r\n") ==
           std::string_view::npos;
  }

  Millionths length_for(const ValueType& time) const {
    const bool counts_days = time.oid == DATEOID && is_bare_number();
    const bool wants_interval = is_temporal(time) && !counts_days;
    ValueType type = type_;
    Datum value = value_;
    if (is_text()) {
      type = ValueType::of(wants_interval ? INTERVALOID : NUMERICOID, InvalidOid);
      value = parse(type, time);
    }
    if (wants_interval ? type.oid != INTERVALOID : !is_number(type)) throw wrong_kind(time);
    std::string rest;
    const auto length = wants_interval ? of_interval(value) : round_number(type, value, rest);
    if (!length) throw invalid_argument(name_, "be finite", text(), "Pass NULL for no limit.");
    if (*length < 0)
      throw invalid_argument(name_, "not be negative", text(), "Pass NULL for no limit.");
    return counts_days ? *length * SECS_PER_DAY : *length;
  }

  Datum parse(const ValueType& type, const ValueType& time) const {
    try {
      return type.parse(varlena_bytes(value_), ErrorCode::kInvalidArgument, name_);
    } catch (const Error&) {
      throw wrong_kind(time);
    }
  }

  Error wrong_kind(const ValueType& time) const {
    const bool wants_interval = is_temporal(time);
    const std::string rule = concat(time.oid == DATEOID ? "be a number of days or an interval"
                                    : wants_interval    ? "be an interval"
                                                        : "be a number",
                                    " for times of type ", time.name());
    if (misplaced_time_) {
      return {ErrorCode::kInvalidArgument,
              concat(name_, " must ", rule, ", and ", misplaced_time_->message),
              misplaced_time_->hint};
    }
    std::vector<std::string> examples;
    for (const std::string& name : given_) {
      examples.push_back(concat(name, " => ",
                                time.oid == DATEOID ? "'7 days'"
                                : wants_interval    ? "'5 min'"
                                                    : "300"));
    }
    std::string hint =
        concat(given_.size() > 1 ? "The limits share one type, so write them all " : "Write it ",
               wants_interval ? "with a unit" : "in the unit of the times", ", as in ",
               comma_list(examples), ".");
    if (is_text() || given_.size() == 1)
      return invalid_argument(name_, rule, text(), std::move(hint));
    // Any of the limits may have decided the type.
    return {ErrorCode::kInvalidArgument,
            concat("each of ", comma_list(given_), " must ", rule, ", but they are of type ",
                   type_.name()),
            std::move(hint)};
  }

  std::optional<Millionths> of_interval(Datum value) const {
    const std::optional<Millionths> length = length_of_interval(value);
    if (length && has_months(value)) {
      throw invalid_argument(name_, "have no months or years", text(),
                             "Their length varies. Give it in days, as in '30 days'.");
    }
    return length;
  }

  std::string_view name_;
  Datum value_;
  ValueType type_;
  const std::optional<Remark>& misplaced_time_;
  std::vector<std::string> given_;  // the names of all limits that the call has
};

void refuse_if_unordered(bool given, std::string_view what) {
  if (!given) return;
  throw Error(ErrorCode::kInvalidArgument, concat(what, " cannot be used with ordered => false"),
              "Leave it out, or use ordered episodes. Unordered ones are limited by max_span.");
}

uint64_t saturated(Millionths steps) {
  return static_cast<uint64_t>(std::min<Millionths>(steps, kNoLimit));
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
  const auto limit = [&](std::string_view name) { return Limit(arguments, name, misplaced_time); };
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
