#include "pg/functions/episodes/counting_arguments.h"

#include <algorithm>

namespace pgp::pg {
namespace {

using episodes::Frequency;
using episodes::kNoLimit;

constexpr Option<Frequency> kFrequencies[] = {{"non_overlapped", Frequency::kNonOverlapped},
                                              {"minimal", Frequency::kMinimal},
                                              {"sequences", Frequency::kSequences}};

// One of max_span, min_gap and max_gap.
class Limit {
 public:
  Limit(const Arguments& arguments, std::string_view name, Datum value)
      : name_(name), value_(value), type_(ValueType::of(arguments.type(name), InvalidOid)) {}

  std::string text() const { return quoted(TextCast(type_)(value_)); }

  std::optional<Millionths> length(const std::optional<ValueType>& time) const {
    if (time) return length_for(*time);
    if (is_text()) return std::nullopt;
    return length_for(ValueType::of(type_.oid == INTERVALOID ? TIMESTAMPOID : INT8OID, InvalidOid));
  }

  // For a limit that is read as an interval. Zero is the same in every unit.
  std::optional<Remark> warning_of_missing_unit() const {
    if (!is_text()) return std::nullopt;
    const std::string_view given = varlena_bytes(value_);
    if (given.find_first_not_of("0123456789.+- \t\r\n") != std::string_view::npos ||
        given.find_first_of("123456789") == std::string_view::npos) {
      return std::nullopt;
    }
    return Remark{.is_warning = true,
                  .message = concat(name_, " ", text(), " has no unit, so it is read as seconds"),
                  .hint = "Write it with a unit, as in '30 s', '30 min' or '30 days'."};
  }

 private:
  // A literal without a type arrives as text.
  bool is_text() const {
    return type_.oid == TEXTOID || type_.oid == VARCHAROID || type_.oid == BPCHAROID;
  }

  Millionths length_for(const ValueType& time) const {
    const bool wants_interval = is_temporal(time);
    ValueType type = type_;
    Datum value = value_;
    if (is_text()) {
      type = ValueType::of(wants_interval ? INTERVALOID : NUMERICOID, InvalidOid);
      value = parse(type, time);
    }
    if (wants_interval ? type.oid != INTERVALOID : !is_number(type)) throw wrong_kind(time);
    const auto length = wants_interval ? of_interval(value) : of_number(type, value);
    if (!length) throw invalid_argument(name_, "be finite", text(), "Pass NULL for no limit.");
    if (*length < 0)
      throw invalid_argument(name_, "not be negative", text(), "Pass NULL for no limit.");
    return *length;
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
    return invalid_argument(
        name_,
        concat("be ", wants_interval ? "an interval" : "a number", " for times of type ",
               time.name()),
        text(),
        wants_interval ? concat("Write it with a unit, as in ", name_, " => '5 min'.")
                       : concat("Write it in the unit of the times, as in ", name_, " => 300."));
  }

  static std::optional<Millionths> of_number(const ValueType& type, Datum value) {
    const std::optional<Rounded> number = round_number(type, value);
    return number ? std::optional(number->value) : std::nullopt;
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
};

void refuse_if_unordered(bool given, std::string_view what) {
  if (!given) return;
  throw Error(ErrorCode::kInvalidArgument, concat(what, " cannot be used with ordered => false"),
              "Leave it out, or use ordered episodes. Unordered ones are limited by max_span.");
}

uint64_t saturated(Millionths steps) {
  return static_cast<uint64_t>(std::min<Millionths>(steps, kNoLimit));
}

}  // namespace

CountingArguments::CountingArguments(const Arguments& arguments,
                                     const std::optional<ValueType>& time) {
  counting_.frequency = arguments.option("frequency", kFrequencies);
  counting_.ordered = arguments.boolean("ordered").value_or(true);
  counting_.limits.contiguous = arguments.boolean("contiguous").value_or(false);
  const auto limit = [&](std::string_view name) {
    return Limit(arguments, name, arguments.datum(name).value_or(0));
  };
  if (arguments.datum("max_span")) max_span_ = limit("max_span").length(time);
  if (arguments.datum("min_gap")) min_gap_ = limit("min_gap").length(time);
  if (arguments.datum("max_gap")) max_gap_ = limit("max_gap").length(time);
  if (min_gap_ && max_gap_ && *min_gap_ > *max_gap_) {
    throw invalid_argument("min_gap", concat("be at most max_gap (", limit("max_gap").text(), ")"),
                           limit("min_gap").text(), "Lower min_gap or raise max_gap.");
  }
  for (const std::string_view name : {"max_span", "min_gap", "max_gap"}) {
    if (warning_ || !time || !is_temporal(*time) || !arguments.datum(name)) continue;
    warning_ = limit(name).warning_of_missing_unit();
  }
  if (counting_.ordered) return;
  for (const std::string_view name : {"min_gap", "max_gap", "starts_with", "ends_with"}) {
    refuse_if_unordered(arguments.datum(name).has_value(), name);
  }
  refuse_if_unordered(counting_.limits.contiguous, "contiguous");
  refuse_if_unordered(counting_.frequency == Frequency::kMinimal, "frequency => 'minimal'");
}

episodes::Counting CountingArguments::in(const TimeScale& scale) const {
  episodes::Counting counting = counting_;
  episodes::Limits& limits = counting.limits;
  if (max_span_) limits.max_span = saturated(*max_span_ / scale.step);
  if (max_gap_) limits.max_gap = saturated(*max_gap_ / scale.step);
  const Millionths min_gap = (min_gap_.value_or(0) + scale.step - 1) / scale.step;
  limits.min_gap = saturated(min_gap);
  // No step is that long, not even the one across the whole range of bigint.
  if (min_gap > kNoLimit) limits.max_gap = 0;
  return counting;
}

}  // namespace pgp::pg
