#include "pg/functions/episodes/time_type.h"

#include <array>
#include <cmath>

extern "C" {
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"
}

namespace pgp::pg {
namespace {

constexpr Millionths kHuge = Millionths{1'000'000'000'000'000} * 1'000'000'000'000'000;

std::optional<Millionths> from_float(double number) {
  if (!std::isfinite(number)) return std::nullopt;
  if (std::abs(number) >= 1e24) return number < 0 ? -kHuge : kHuge;
  // Scaling the whole number at once would round it twice.
  const double whole = std::trunc(number);
  const Millionths units =
      std::abs(whole) < 1e18 ? static_cast<int64_t>(whole) : static_cast<Millionths>(whole);
  return units * kMillion + std::llround((number - whole) * kMillion);
}

// Reads the stored form, which pg_upgrade keeps fixed. PostgreSQL's own functions would take ten
// times as long, and extract(epoch ...) is a common time column.
std::optional<Millionths> from_numeric(Datum number) {
  const std::string_view bytes = varlena_bytes(number);
  const auto word = [&](size_t index) { return load_unaligned<int16_t>(bytes.data() + 2 * index); };
  const auto header = static_cast<uint16_t>(word(0));
  if ((header & 0xC000) == 0xC000) return std::nullopt;
  const bool is_short = (header & 0x8000) != 0;
  const bool negative = (header & (is_short ? 0x2000 : 0x4000)) != 0;
  const int weight = is_short ? (header & 0x3F) - (header & 0x40) : word(1);
  const int first = is_short ? 1 : 2;
  const int digits = static_cast<int>(bytes.size() / 2) - first;
  if (digits > 0 && weight >= 6) return negative ? -kHuge : kHuge;

  // Digits are of base 10,000, and the one at `weight` is the last before the point.
  const auto digit = [&](int index) {
    return index >= 0 && index < digits ? word(first + index) : 0;
  };
  Millionths value = 0;
  for (int index = 0; index <= weight && digits > 0; ++index) value = value * 10'000 + digit(index);
  value = value * kMillion + digit(weight + 1) * 100 + (digit(weight + 2) + 50) / 100;
  return negative ? -value : value;
}

std::string decimal_text(int64_t millionths) {
  const uint64_t size = millionths < 0 ? 0 - static_cast<uint64_t>(millionths) : millionths;
  std::string text = concat(millionths < 0 ? "-" : "", size / kMillion);
  if (size % kMillion == 0) return text;
  text += '.' + concat(kMillion + size % kMillion).substr(1);
  text.erase(text.find_last_not_of('0') + 1);
  return text;
}

std::string calendar_text(Oid type, int64_t time) {
  std::array<char, MAXDATELEN + 1> text{};
  guarded([&] {
    pg_tm fields{};
    if (type == DATEOID) {
      j2date(static_cast<int>(time) + POSTGRES_EPOCH_JDATE, &fields.tm_year, &fields.tm_mon,
             &fields.tm_mday);
      EncodeDateOnly(&fields, USE_ISO_DATES, text.data());
      return;
    }
    const bool has_zone = type == TIMESTAMPTZOID;
    int offset = 0;
    fsec_t fraction = 0;
    if (timestamp2tm(time, has_zone ? &offset : nullptr, &fields, &fraction, nullptr, nullptr) !=
        0) {
      throw Error(ErrorCode::kBadValue, "a time is out of range in the session's time zone",
                  "Set TimeZone to UTC.");
    }
    EncodeDateTime(&fields, fraction, has_zone, offset, nullptr, USE_ISO_DATES, text.data());
  });
  return text.data();
}

}  // namespace

bool is_number(const ValueType& type) {
  return type.is_integer() || type.oid == FLOAT4OID || type.oid == FLOAT8OID ||
         type.oid == NUMERICOID;
}

bool is_date_or_timestamp(const ValueType& type) {
  return type.oid == DATEOID || type.oid == TIMESTAMPOID || type.oid == TIMESTAMPTZOID;
}

std::optional<Millionths> millionths_of(const ValueType& type, Datum number) {
  if (type.is_integer()) return Millionths{type.integer(number)} * kMillion;
  if (type.oid == NUMERICOID) return from_numeric(number);
  return from_float(type.oid == FLOAT4OID ? DatumGetFloat4(number) : DatumGetFloat8(number));
}

TimeScale::TimeScale(const ValueType& time_type)
    : type(time_type), step(type.is_integer() ? kMillion : 1) {
  if (type.oid == DATEOID) step = USECS_PER_DAY;
}

std::string TimeScale::text_of(int64_t time) const {
  if (is_date_or_timestamp(type)) return calendar_text(type.oid, time);
  return step == 1 ? decimal_text(time) : concat(time);
}

}  // namespace pgp::pg
