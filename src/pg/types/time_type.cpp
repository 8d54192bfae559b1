#include "pg/types/time_type.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "engine/jobs/columns.h"

extern "C" {
#include "common/shortest_dec.h"
#include "utils/date.h"
#include "utils/datetime.h"
}

namespace pgp::pg {
namespace {

constexpr Millionths kHuge = Millionths{1'000'000'000'000'000} * 1'000'000'000'000'000;

void trim_zeros(std::string& digits) { digits.erase(digits.find_last_not_of('0') + 1); }

bool rounds_up(std::string_view rest) { return !rest.empty() && rest[0] >= '5'; }

// From the digits up to the sixth decimal, and those after it.
Millionths round_digits(bool negative, Millionths kept, std::string& rest) {
  trim_zeros(rest);
  if (rounds_up(rest)) ++kept;
  if (negative && kept == 0 && !rest.empty()) rest.insert(0, "-");
  return negative ? -kept : kept;
}

// `shown` has digits, perhaps a point, and perhaps an exponent.
Millionths from_text(bool negative, std::string_view shown, std::string& rest) {
  int exponent = 0;
  if (const size_t e = shown.find('e'); e != std::string_view::npos) {
    std::from_chars(&shown[shown[e + 1] == '+' ? e + 2 : e + 1], shown.end(), exponent);
    shown = shown.substr(0, e);
  }
  // How many digits are left up to the sixth decimal.
  int left = static_cast<int>(std::min(shown.find('.'), shown.size())) + exponent + 6;
  rest.assign(std::max(0, -left), '0');
  Millionths kept = 0;
  for (const char digit : shown) {
    if (digit == '.') continue;
    if (left-- > 0) {
      kept = kept * 10 + (digit - '0');
    } else {
      rest += digit;
    }
  }
  for (; left > 0; --left) kept *= 10;
  return round_digits(negative, kept, rest);
}

template <class Float>
std::optional<Millionths> from_float(Float number, std::string& rest) {
  if (!std::isfinite(number)) return std::nullopt;
  const Float size = std::abs(number);
  if (size >= 1e24) return number < 0 ? -kHuge : kHuge;
  // Below this, neighbouring numbers are less than a millionth apart. Most times then need no text.
  constexpr double kCoarse = 0x1p-19 / std::numeric_limits<Float>::epsilon();
  if (size < kCoarse) {
    const int64_t millionths = std::llround(static_cast<double>(number) * kMillion);
    if (static_cast<Float>(static_cast<double>(millionths) / kMillion) == number) return millionths;
  }
  std::array<char, DOUBLE_SHORTEST_DECIMAL_LEN> shown{};
  if constexpr (std::is_same_v<Float, float>) {
    float_to_shortest_decimal_buf(size, shown.data());
  } else {
    double_to_shortest_decimal_buf(size, shown.data());
  }
  return from_text(number < 0, shown.data(), rest);
}

// Reads the stored form, which pg_upgrade keeps fixed. PostgreSQL's own functions would take ten
// times as long, and extract(epoch ...) is a common time column.
std::optional<Millionths> from_numeric(Datum number, std::string& rest) {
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
  value = value * kMillion + digit(weight + 1) * 100 + digit(weight + 2) / 100;
  for (int index = weight + 2; index < digits; ++index) {
    for (int unit = index == weight + 2 ? 10 : 1000; unit > 0; unit /= 10) {
      rest += static_cast<char>('0' + digit(index) / unit % 10);
    }
  }
  return round_digits(negative, value, rest);
}

uint64_t magnitude(int64_t number) {
  return number < 0 ? 0 - static_cast<uint64_t>(number) : number;
}

// The point and the decimals, if there are any.
std::string fraction_text(uint64_t millionths, std::string_view rest = {}) {
  std::string digits = concat(kMillion + millionths % kMillion, rest).substr(1);
  trim_zeros(digits);
  return digits.empty() ? "" : '.' + digits;
}

// Undoes round_digits(). `step` is 1 or a million.
std::string decimal_text(int64_t steps, int64_t step, std::string_view rest) {
  const bool negative = steps < 0 || rest.starts_with('-');
  if (rest.starts_with('-')) rest.remove_prefix(1);
  const Millionths kept = Millionths{magnitude(steps)} * step - (rounds_up(rest) ? 1 : 0);
  return concat(negative ? "-" : "", static_cast<uint64_t>(kept / kMillion),
                fraction_text(static_cast<uint64_t>(kept % kMillion), rest));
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

std::optional<Millionths> round_number(const ValueType& type, Datum number, std::string& rest) {
  rest.clear();
  if (type.is_integer()) return Millionths{type.integer(number)} * kMillion;
  if (type.oid == NUMERICOID) return from_numeric(number, rest);
  if (type.oid == FLOAT4OID) return from_float(DatumGetFloat4(number), rest);
  return from_float(DatumGetFloat8(number), rest);
}

std::optional<Millionths> length_of_interval(Datum interval) {
  const Interval& parts = *DatumGetIntervalP(interval);
  // From PostgreSQL 17 on, these stand for the infinities.
  if (parts.time == INT64_MAX && parts.month == INT32_MAX) return std::nullopt;
  if (parts.time == INT64_MIN && parts.month == INT32_MIN) return std::nullopt;
  return Millionths{parts.day} * USECS_PER_DAY + parts.time;
}

bool has_months(Datum interval) { return DatumGetIntervalP(interval)->month != 0; }

TimeScale TimeScale::of(const ValueType& type) {
  return {type, type.oid == DATEOID ? USECS_PER_DAY : type.is_integer() ? kMillion : 1};
}

std::string TimeScale::text_of(Time time) const {
  constexpr uint64_t kListed = engine::TimeRecoding::kListedRest;
  if (type.oid == TIMEOID || type.oid == INTERVALOID) return clock_text(time.steps);
  if (is_temporal(type)) return calendar_text(type.oid, time.steps);
  if (time.rest == 0) return step == 1 ? decimal_text(time.steps, step, "") : concat(time.steps);
  if (time.rest < kListed)
    return decimal_text(time.steps, step, concat(kListed + time.rest).substr(1));
  return decimal_text(time.steps, step, varlena_bytes(listed_rests.value(time.rest - kListed)));
}

}  // namespace pgp::pg
