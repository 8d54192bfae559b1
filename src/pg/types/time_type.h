// The time column of a log or of series: its values as integers, and back as text.
#pragma once

#include <optional>
#include <string>

#include "core/data/time.h"
#include "pg/types/dictionary.h"

namespace pgp::pg {

// Millionths of a number, or microseconds.
using Millionths = __int128;
inline constexpr int64_t kMillion = 1'000'000;

bool is_number(const ValueType& type);
// A date, timestamp, timestamptz, time or interval: the times whose limits are intervals.
bool is_temporal(const ValueType& type);

// Rounds a number as it shows, so the `real` 100.1 is 100.1. Gives nothing for NaN and the
// infinities, and 10^30 for anything larger. Sets `rest` to the digits beyond the sixth decimal,
// without zeros at the end, and after a '-' if the result is too small to show its sign.
std::optional<Millionths> round_number(const ValueType& type, Datum number, std::string& rest);

// A rest of up to so many digits is its own code in a Time, padded with zeros. Others are listed.
inline constexpr size_t kRestDigits = 18;

// Gives nothing for the infinities. A day is 24 hours, and months are left out.
std::optional<Millionths> length_of_interval(Datum interval);
bool has_months(Datum interval);

// What one step of a log's integer times stands for.
struct TimeScale {
  // The finest that the type needs.
  static TimeScale of(const ValueType& type);

  // A text that casts to the row's own time under any settings: ISO 8601 for dates and timestamps,
  // and hours:minutes:seconds for times and intervals. Allocates in the current memory context.
  std::string text_of(Time time) const;

  ValueType type;
  int64_t step = 1;  // in millionths
  Dictionary listed_rests{};
};

}  // namespace pgp::pg
