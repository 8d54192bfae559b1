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
// A date, timestamp, timestamptz, time or interval: the times whose limits are intervals.
bool is_temporal(const ValueType& type);

struct Rounded {
  Millionths value;
  // 0 if nothing was lost. Otherwise it tells the number from others with the same `value`.
  uint64_t rest = 0;
};

// Gives nothing for NaN and the infinities, and 10^30 for anything larger.
std::optional<Rounded> round_number(const ValueType& type, Datum number);

// Gives nothing for the infinities. A day is 24 hours, and months are left out.
std::optional<Millionths> length_of_interval(Datum interval);
bool has_months(Datum interval);

// What one step of a log's integer times stands for.
struct TimeScale {
  TimeScale() = default;
  // The finest that the type needs.
  explicit TimeScale(const ValueType& time_type);

  // A text that no setting changes the meaning of: ISO 8601 for dates and timestamps, and
  // hours:minutes:seconds for times and intervals. It allocates in the current memory context.
  std::string text_of(int64_t time) const;

  template <class Archive>
  void save(Archive& archive) const {
    archive.put(type, step);
  }
  template <class Archive>
  void load(Archive& archive) {
    archive.get(type, step);
  }

  ValueType type;
  int64_t step = 1;  // in millionths
};

}  // namespace pgp::pg
