// Arguments that are lengths of time: the limits of an episode, and the step of a series.
#pragma once

#include <span>

#include "pg/call/arguments.h"
#include "pg/scan/row_tally.h"
#include "pg/types/time_type.h"

namespace pgp::pg {

// PostgreSQL gives all such arguments of a call one type, so a quoted one takes that of the others.
class TimeLimit {
 public:
  // `name` is one of `peers`, and is not NULL. `misplaced_time` says why the times may be those of
  // the wrong column.
  TimeLimit(const Arguments& arguments, std::string_view name,
            std::span<const std::string_view> peers, const std::optional<Remark>& misplaced_time,
            const char* null_hint = "Pass NULL for no limit.");

  std::string text() const;
  // Throws 22023 unless it is a length for such times. Without their type a text has no length.
  std::optional<Millionths> length(const std::optional<ValueType>& time) const;
  std::optional<Remark> warning_of_missing_unit(const ValueType& time) const;

 private:
  bool is_text() const;
  bool is_bare_number() const;
  Millionths length_for(const ValueType& time) const;
  Datum parse(const ValueType& type, const ValueType& time) const;
  Error wrong_kind(const ValueType& time) const;
  std::optional<Millionths> of_interval(Datum value) const;

  std::string_view name_;
  Datum value_;
  ValueType type_;
  const std::optional<Remark>& misplaced_time_;
  const char* null_hint_;
  std::vector<std::string> given_;  // the names of the peers that the call has
};

inline uint64_t saturated(Millionths steps) {
  return static_cast<uint64_t>(std::min<Millionths>(steps, UINT64_MAX));
}

}  // namespace pgp::pg
