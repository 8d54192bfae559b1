#include "pg/functions/episodes/time_limit.h"

extern "C" {
#include "datatype/timestamp.h"
}

namespace pgp::pg {

TimeLimit::TimeLimit(const Arguments& arguments, std::string_view name,
                     std::span<const std::string_view> peers,
                     const std::optional<Remark>& misplaced_time, const char* null_hint)
    : name_(name),
      value_(arguments.datum(name).value_or(0)),
      type_(ValueType::of(arguments.type(name), InvalidOid)),
      misplaced_time_(misplaced_time),
      null_hint_(null_hint) {
  for (const std::string_view each : peers) {
    if (arguments.datum(each)) given_.emplace_back(each);
  }
}

std::string TimeLimit::text() const { return quoted(TextCast(type_)(value_)); }

std::optional<Millionths> TimeLimit::length(const std::optional<ValueType>& time) const {
  if (time) return length_for(*time);
  if (is_text()) return std::nullopt;
  return length_for(ValueType::of(type_.oid == INTERVALOID ? TIMESTAMPOID : INT8OID, InvalidOid));
}

// Zero is the same in every unit.
std::optional<Remark> TimeLimit::warning_of_missing_unit(const ValueType& time) const {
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

// A literal without a type arrives as text.
bool TimeLimit::is_text() const {
  return type_.oid == TEXTOID || type_.oid == VARCHAROID || type_.oid == BPCHAROID;
}

// A number without a unit, as in 7 or '7'.
bool TimeLimit::is_bare_number() const {
  if (!is_text()) return is_number(type_);
  return varlena_bytes(value_).find_first_not_of("0123456789.+-eE \t\r\n") ==
         std::string_view::npos;
}

Millionths TimeLimit::length_for(const ValueType& time) const {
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
  if (!length) throw invalid_argument(name_, "be finite", text(), null_hint_);
  if (*length < 0) throw invalid_argument(name_, "not be negative", text(), null_hint_);
  return counts_days ? *length * SECS_PER_DAY : *length;
}

Datum TimeLimit::parse(const ValueType& type, const ValueType& time) const {
  try {
    return type.parse(varlena_bytes(value_), ErrorCode::kInvalidArgument, name_);
  } catch (const Error&) {
    throw wrong_kind(time);
  }
}

Error TimeLimit::wrong_kind(const ValueType& time) const {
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

std::optional<Millionths> TimeLimit::of_interval(Datum value) const {
  const std::optional<Millionths> length = length_of_interval(value);
  if (length && has_months(value)) {
    throw invalid_argument(name_, "have no months or years", text(),
                           "Their length varies. Give it in days, as in '30 days'.");
  }
  return length;
}

}  // namespace pgp::pg
