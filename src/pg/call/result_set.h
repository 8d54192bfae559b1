// The rows that a function returns.
#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <optional>

#include "core/exec/call.h"
#include "pg/base/scratch.h"

struct ReturnSetInfo;

namespace pgp::pg {

class BufferedResult;

inline constexpr std::optional<Datum> kSqlNull;
inline constexpr const char* kOtherVersion =
    "the function's declaration does not fit this version of pg_patterns";

// A result scan gets the rows in memory while they fit. Otherwise the rows go to a tuplestore, and
// to disk beyond work_mem, as any function's do.
class ResultSet {
 public:
  ResultSet(FunctionCallInfo fcinfo, Call& call);

  // Begins the phase in which `rows` rows are written.
  void expect(uint64_t rows);
  // Expects `rows`, and calls write(item) in a memory context that is reset after each item.
  template <class Items, class Write>
  void write_each(const Items& items, uint64_t rows, const Write& write) {
    expect(rows);
    const Scratch scratch;
    const InContext in_scratch(scratch);
    for (size_t i = 0; i < items.size(); ++i) {
      // Adding a row checks for a cancel too, but an item may have no row.
      if (i % 64 == 0) call_.check();
      write(items[i]);
      scratch.reset();
    }
  }

  // Copies a row. Each value is a Datum, or a std::optional<Datum> that is empty for NULL. A costly
  // value may be given as a function, which is called only if the query uses its column.
  template <class... Values>
  void add(const Values&... values) {
    std::array<Datum, sizeof...(Values)> datums;
    std::array<bool, sizeof...(Values)> nulls;
    int column = 0;
    const auto set = [&](const std::optional<Datum>& value) {
      datums[column] = value.value_or(0);
      nulls[column++] = !value;
    };
    (set(value_of(values, column)), ...);
    add_row(datums.data(), nulls.data(), column);
  }

 private:
  template <class Value>
  std::optional<Datum> value_of(const Value& value, int column) const {
    if constexpr (std::invocable<Value>) {
      return (used_columns_ >> column & 1) != 0 ? std::optional<Datum>(value()) : std::nullopt;
    } else {
      return value;
    }
  }

  void add_row(Datum* datums, bool* nulls, int columns);
  void store(Datum* datums, bool* nulls);
  void spill_buffer();

  Call& call_;
  ReturnSetInfo* info_;
  BufferedResult* buffer_;
  uint32_t used_columns_;
  uint64_t expected_ = 0;
  uint64_t written_ = 0;
};

// A text value in the current memory context.
Datum text_datum(std::string_view text);

// A measure that is undefined, such as the ratio of 0 to 0, is NaN in C++ and NULL in SQL.
inline std::optional<Datum> float8_or_null(double value) {
  return std::isnan(value) ? kSqlNull : Float8GetDatum(value);
}
inline double ratio(double above, double below) { return above / below; }

}  // namespace pgp::pg
