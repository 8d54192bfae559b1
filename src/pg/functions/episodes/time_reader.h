// Reading a table expression's time column.
#pragma once

#include "pg/functions/episodes/time_type.h"
#include "pg/query/table_expr.h"

namespace pgp::pg {

// Throws 42804 unless the column holds times. `shapes` is what the function takes.
void require_times(const TableExpr& table, size_t index, std::string_view shapes);

// Whether the times of a type are integers as they are stored.
bool counts_exactly(const ValueType& type);
// For such a type. Nothing if the time is not finite.
std::optional<int64_t> exact_time(const ValueType& type, Datum time);

// Turns times into integers, and finds the step that those stand for.
class TimeReader {
 public:
  // `argument` names the table expression in errors.
  TimeReader(const ValueType& type, std::string argument)
      : scale_(type), argument_(std::move(argument)) {}

  // Throws 22000 for one that is not finite or too large. Sets `rest` as in Rounded.
  int64_t read(Datum time, uint64_t& rest) {
    return scale_.type.is_integer() ? scale_.type.integer(time) : read_other(time, rest);
  }

  // The step becomes a million times larger if a number is too large to count in millionths, as
  // nanoseconds are. The times before it then have to be divided by that.
  const TimeScale& scale() const { return scale_; }
  size_t times_in_finer_step() const { return scale_.step == 1 ? 0 : times_in_millionths_; }

 private:
  int64_t read_other(Datum time, uint64_t& rest);
  int64_t read_interval(Datum interval) const;
  int64_t read_fraction(Datum number, uint64_t& rest);

  std::string text_of(Datum time) const;
  Error out_of_range(Datum time, std::string detail) const;
  Error not_finite(Datum time) const;

  TimeScale scale_;
  std::string argument_;
  size_t times_in_millionths_ = 0;
  bool are_all_whole_ = true;
};

}  // namespace pgp::pg
