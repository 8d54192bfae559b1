// Reading a table expression's time column.
#pragma once

#include "engine/jobs/time_recoding.h"
#include "pg/functions/episodes/time_type.h"
#include "pg/query/table_expr.h"

namespace pgp::pg {

// Throws 42804 unless the column holds times. `shapes` is what the function takes.
void require_times(const TableExpr& table, size_t index, std::string_view shapes);

// A NOTICE if the column `index` holds plain numbers, and another one dates or times. `roles` names
// what each of the first columns is read as.
std::optional<Remark> misplaced_time_remark(const TableExpr& table, size_t index,
                                            std::span<const std::string_view> roles);

// Whether the times of a type are integers as they are stored.
bool counts_exactly(const ValueType& type);
// For such a type. Nothing if the time is not finite.
std::optional<int64_t> exact_time(const ValueType& type, Datum time);

// Turns times into integers, and finds the step that those stand for.
class TimeReader {
 public:
  // `argument` names the table expression in errors.
  TimeReader(Call& call, const ValueType& type, std::string argument);

  // Throws 22000 for one that is not finite or too large. It serves so many `rows` of the input.
  Time read(Datum time, size_t rows = 1) {
    return scale_.type.is_integer() ? Time{scale_.type.integer(time)} : read_other(time, rows);
  }

  // The step becomes a million times larger if a number is too large to count in millionths, as
  // nanoseconds are.
  const TimeScale& scale() const { return scale_; }
  // Ends the reading. `recoding` brings the times that were read into the returned scale.
  TimeScale finish(engine::TimeRecoding& recoding);

 private:
  Time read_other(Datum time, size_t rows);
  int64_t read_interval(Datum interval) const;
  Time read_fraction(Datum number, size_t rows);
  uint64_t code_of_rest();

  std::string text_of(Datum time) const;
  Error out_of_range(Datum time, std::string detail) const;
  Error not_finite(Datum time) const;

  Call& call_;
  TimeScale scale_;
  std::string argument_;
  std::string rest_;  // of the last number
  Interner listed_rests_;
  size_t rows_in_millionths_ = 0;
  bool are_all_whole_ = true;
};

}  // namespace pgp::pg
