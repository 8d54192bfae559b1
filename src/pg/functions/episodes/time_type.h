// The time column of an event log: its values as integers, and back as text.
#pragma once

#include <optional>
#include <string>

#include "pg/types/value_type.h"

namespace pgp::pg {

// Millionths of a number, or microseconds.
using Millionths = __int128;
inline constexpr int64_t kMillion = 1'000'000;

bool is_number(const ValueType& type);
bool is_date_or_timestamp(const ValueType& type);

// Rounds a number. Gives nothing for NaN and the infinities, and 10^30 for anything larger.
std::optional<Millionths> millionths_of(const ValueType& type, Datum number);

// What one step of a log's integer times stands for.
struct TimeScale {
  // The finest that the type needs.
  explicit TimeScale(const ValueType& time_type);

  // ISO 8601 for dates and timestamps. It allocates in the current memory context.
  std::string text_of(int64_t time) const;

  ValueType type;
  int64_t step;  // in millionths
};

}  // namespace pgp::pg
