#include "pg/functions/episodes/time_reader.h"

extern "C" {
#include "utils/date.h"
#include "utils/timestamp.h"
}

namespace pgp::pg {
namespace {

bool fits(Millionths value) { return value >= INT64_MIN && value <= INT64_MAX; }

}  // namespace

void require_times(const TableExpr& table, size_t index, std::string_view shapes) {
  const ValueType& type = table.columns()[index].type;
  if (is_number(type) || is_temporal(type)) return;
  std::string hint = concat("The columns are ", shapes, ".");
  if (type.oid == TIMETZOID) {
    hint = "Convert it with (... AT TIME ZONE 'UTC')::time.";
  } else if (type.category() == TYPCATEGORY_STRING) {
    hint = concat("If it holds times as text, cast it with ::timestamptz or ::numeric. ", hint);
  }
  throw table.wrong_column_type(index, "a number, date, timestamp, timestamptz, time or interval",
                                std::move(hint));
}

bool counts_exactly(const ValueType& type) {
  return type.is_integer() || type.oid == DATEOID || type.oid == TIMESTAMPOID ||
         type.oid == TIMESTAMPTZOID || type.oid == TIMEOID;
}

std::optional<int64_t> exact_time(const ValueType& type, Datum time) {
  switch (type.oid) {
    case DATEOID:
      if (DATE_NOT_FINITE(DatumGetDateADT(time))) return std::nullopt;
      return DatumGetDateADT(time);
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
      if (TIMESTAMP_NOT_FINITE(DatumGetTimestamp(time))) return std::nullopt;
      return DatumGetTimestamp(time);
    case TIMEOID:
      return DatumGetTimeADT(time);
    default:
      return type.integer(time);
  }
}

int64_t TimeReader::read_other(Datum time, uint64_t& rest) {
  if (scale_.type.oid == INTERVALOID) return read_interval(time);
  if (!counts_exactly(scale_.type)) return read_fraction(time, rest);
  if (const std::optional<int64_t> exact = exact_time(scale_.type, time)) return *exact;
  throw not_finite(time);
}

int64_t TimeReader::read_interval(Datum interval) const {
  const std::optional<Millionths> time = length_of_interval(interval);
  if (!time) throw not_finite(interval);
  if (has_months(interval)) {
    throw Error(
        ErrorCode::kBadValue,
        concat("a time of ", argument_, " is ", text_of(interval), ", which has months or years"),
        "Their length varies. Subtract two timestamps instead of calling age(), or use "
        "extract(epoch FROM ...), for which a month has 30 days.");
  }
  if (!fits(*time)) throw out_of_range(interval, "An interval must be shorter than 292,000 years.");
  return static_cast<int64_t>(*time);
}

int64_t TimeReader::read_fraction(Datum number, uint64_t& rest) {
  const std::optional<Rounded> rounded = round_number(scale_.type, number);
  if (!rounded) throw not_finite(number);
  const Millionths time = rounded->value;
  rest = rounded->rest;
  if (scale_.step == 1 && fits(time)) [[likely]] {
    are_all_whole_ = are_all_whole_ && static_cast<int64_t>(time) % kMillion == 0;
    ++times_in_millionths_;
    return static_cast<int64_t>(time);
  }
  if (!are_all_whole_ || time % kMillion != 0 || !fits(time / kMillion)) {
    throw out_of_range(
        number, "Times must fit bigint, and lie within 9.2e12 of zero if any has a fraction.");
  }
  scale_.step = kMillion;
  return static_cast<int64_t>(time / kMillion);
}

std::string TimeReader::text_of(Datum time) const { return quoted(TextCast(scale_.type)(time)); }

Error TimeReader::out_of_range(Datum time, std::string detail) const {
  return {ErrorCode::kBadValue,
          concat("the times of ", argument_, " are out of range at ", text_of(time)),
          "Subtract an offset from the times, or round them.", std::move(detail)};
}

Error TimeReader::not_finite(Datum time) const {
  return {ErrorCode::kBadValue,
          concat("a time of ", argument_, " is ", text_of(time), ", which is not finite"),
          "Leave such rows out with a WHERE clause."};
}

}  // namespace pgp::pg
