#include "pg/functions/episodes/time_type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

extern "C" {
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"
}

namespace pgp::pg {
namespace {

constexpr Millionths kHuge = Millionths{1'000'000'000'000'000} * 1'000'000'000'000'000;

template <class Float>
std::optional<Rounded> from_float(Float given) {
  const double number = given;
  if (!std::isfinite(number)) return std::nullopt;
  if (std::abs(number) >= 1e24) return Rounded{number < 0 ? -kHuge : kHuge};
  // Scaling the whole number at once would round it twice.
  const double whole = std::trunc(number);
  const Millionths units =
      std::abs(whole) < 1e18 ? static_cast<int64_t>(whole) : static_cast<Millionths>(whole);
  const Millionths value = units * kMillion + std::llround((number - whole) * kMillion);
  // From here on, neighbouring numbers are more than a millionth apart.
  constexpr double kCoarse = 0x1p-19 / std::numeric_limits<Float>::epsilon();
  if (std::abs(number) >= kCoarse) return Rounded{value};
  // 0.1 counts as exact, since the type has no number nearer to it.
  const auto nearest =
      static_cast<Float>(static_cast<double>(static_cast<int64_t>(value)) / kMillion);
  return Rounded{value, given == nearest ? 0 : std::bit_cast<uint64_t>(number)};
}

// Reads the stored form, which pg_upgrade keeps fixed. PostgreSQL's own functions would take ten
// times as long, and extract(epoch ...) is a common time column.
std::optional<Rounded> from_numeric(Datum number) {
  const std::string_view bytes = varlena_bytes(number);
  const auto word = [&](size_t index) { return load_unaligned<int16_t>(bytes.data() + 2 * index); };
  const auto header = static_cast<uint16_t>(word(0));
  if ((header & 0xC000) == 0xC000) return std::nullopt;
  const bool is_short = (header & 0x8000) != 0;
  const bool negative = (header & (is_short ? 0x2000 : 0x4000)) != 0;
  const int weight = is_short ? (header & 0x3F) - (header & 0x40) : word(1);
  const int first = is_short ? 1 : 2;
  const int digits = static_cast<int>(bytes.size() / 2) - first;
  if (digits > 0 && weight >= 6) return Rounded{negative ? -kHuge : kHuge};

  // Digits are of base 10,000, and the one at `weight` is the last before the point.
  const auto digit = [&](int index) {
    return index >= 0 && index < digits ? word(first + index) : 0;
  };
  Millionths value = 0;
  for (int index = 0; index <= weight && digits > 0; ++index) value = value * 10'000 + digit(index);
  value = value * kMillion + digit(weight + 1) * 100 + (digit(weight + 2) + 50) / 100;

  uint64_t rest = 0;  // a hash of the sign and of the digits beyond the sixth decimal
  for (int index = std::max(0, weight + 2); index < digits; ++index) {
    const int lost = index == weight + 2 ? digit(index) % 100 : digit(index);
    if (lost == 0) continue;
    const int64_t placed = int64_t{index - weight} * 10'000 + lost;
    rest = (rest ^ static_cast<uint64_t>(negative ? -placed : placed)) * 0x9e3779b97f4a7c15;
  }
  return Rounded{negative ? -value : value, rest};
}

uint64_t magnitude(int64_t number) {
  return number < 0 ? 0 - static_cast<uint64_t>(number) : number;
}

// The point and the decimals, if there are any.
std::string fraction_text(uint64_t millionths) {
  if (millionths % kMillion == 0) return "";
  const std::string text = '.' + concat(kMillion + millionths % kMillion).substr(1);
  return text.substr(0, text.find_last_not_of('0') + 1);
}

std::string decimal_text(int64_t millionths) {
  const uint64_t size = magnitude(millionths);
  return concat(millionths < 0 ? "-" : "", size / kMillion, fraction_text(size));
}

std::string clock_text(int64_t microseconds) {
  const auto padded = [](uint64_t number) { return concat(number < 10 ? "0" : "", number); };
  const uint64_t size = magnitude(microseconds);
  const uint64_t seconds = size / kMillion;
  return concat(microseconds < 0 ? "-" : "", padded(seconds / 3600), ':', padded(seconds / 60 % 60),
                ':', padded(seconds % 60), fraction_text(size));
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

bool is_temporal(const ValueType& type) {
  return type.oid == DATEOID || type.oid == TIMESTAMPOID || type.oid == TIMESTAMPTZOID ||
         type.oid == TIMEOID || type.oid == INTERVALOID;
}

std::optional<Rounded> round_number(const ValueType& type, Datum number) {
  if (type.is_integer()) return Rounded{Millionths{type.integer(number)} * kMillion};
  if (type.oid == NUMERICOID) return from_numeric(number);
  if (type.oid == FLOAT4OID) return from_float(DatumGetFloat4(number));
  return from_float(DatumGetFloat8(number));
}

std::optional<Millionths> length_of_interval(Datum interval) {
  const Interval& parts = *DatumGetIntervalP(interval);
  // From PostgreSQL 17 on, these stand for the infinities.
  if (parts.time == INT64_MAX && parts.month == INT32_MAX) return std::nullopt;
  if (parts.time == INT64_MIN && parts.month == INT32_MIN) return std::nullopt;
  return Millionths{parts.day} * USECS_PER_DAY + parts.time;
}

bool has_months(Datum interval) { return DatumGetIntervalP(interval)->month != 0; }

TimeScale::TimeScale(const ValueType& time_type)
    : type(time_type), step(type.is_integer() ? kMillion : 1) {
  if (type.oid == DATEOID) step = USECS_PER_DAY;
}

std::string TimeScale::text_of(int64_t time) const {
  if (type.oid == TIMEOID || type.oid == INTERVALOID) return clock_text(time);
  if (is_temporal(type)) return calendar_text(type.oid, time);
  return step == 1 ? decimal_text(time) : concat(time);
}

}  // namespace pgp::pg
