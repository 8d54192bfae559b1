#include "pg/functions/episodes/time_reader.h"

#include "pg/types/value_order.h"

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

std::optional<Remark> misplaced_time_remark(const TableExpr& table, size_t index,
                                            std::span<const std::string_view> roles) {
  const std::vector<Column>& columns = table.columns();
  if (!is_number(columns[index].type)) return std::nullopt;
  for (size_t i = 0; i < roles.size(); ++i) {
    const ValueType type = columns[i].type.element().value_or(columns[i].type);
    if (!is_temporal(type) && type.oid != TIMETZOID) continue;
    return Remark{
        .message = concat("column ", i + 1, " (", pg::quoted(columns[i].name), ") of ",
                          table.argument(), " is of type ", columns[i].type.name(),
                          ", but is read as the ", roles[i], ", and the number in column ",
                          index + 1, " (", pg::quoted(columns[index].name), ") as the time"),
        .hint = concat("Columns count by position. Select the time as column ", index + 1,
                       ", or cast the ", roles[i], " to text if it is meant so.")};
  }
  return std::nullopt;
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

TimeReader::TimeReader(Call& call, const ValueType& type, std::string argument)
    : call_(call),
      scale_(type),
      argument_(std::move(argument)),
      listed_rests_(call, bytewise_text()) {}

TimeScale TimeReader::finish(engine::TimeRecoding& recoding) {
  recoding.rows_in_millionths = scale_.step == 1 ? 0 : rows_in_millionths_;
  scale_.listed_rests = Dictionary(call_, listed_rests_, recoding.rest_codes);
  return std::move(scale_);
}

Time TimeReader::read_other(Datum time, size_t rows) {
  if (scale_.type.oid == INTERVALOID) return {read_interval(time)};
  if (!counts_exactly(scale_.type)) return read_fraction(time, rows);
  if (const std::optional<int64_t> exact = exact_time(scale_.type, time)) return {*exact};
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

Time TimeReader::read_fraction(Datum number, size_t rows) {
  const std::optional<Millionths> rounded = round_number(scale_.type, number, rest_);
  if (!rounded) throw not_finite(number);
  const Millionths time = *rounded;
  if (scale_.step == 1 && fits(time)) [[likely]] {
    are_all_whole_ = are_all_whole_ && static_cast<int64_t>(time) % kMillion == 0;
    rows_in_millionths_ += rows;
    return {static_cast<int64_t>(time), code_of_rest()};
  }
  if (!are_all_whole_ || time % kMillion != 0 || !fits(time / kMillion)) {
    throw out_of_range(
        number, "Times must fit bigint, and lie within 9.2e12 of zero if any has a fraction.");
  }
  scale_.step = kMillion;
  return {static_cast<int64_t>(time / kMillion), code_of_rest()};
}

uint64_t TimeReader::code_of_rest() {
  if (rest_.empty()) return 0;
  if (rest_.size() > kRestDigits || rest_[0] == '-') {
    return engine::TimeRecoding::kListedRest + listed_rests_.add_image(rest_);
  }
  rest_.resize(kRestDigits, '0');
  return std::stoull(rest_);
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
