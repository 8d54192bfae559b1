// The rows that a function returns.
#pragma once

#include <array>
#include <concepts>
#include <optional>

#include "core/exec/call.h"
#include "pg/base/api.h"

struct ReturnSetInfo;

namespace pgp::pg {

class HeldRows;

// A result scan gets the rows in memory while they fit. Otherwise they go to a tuplestore, and to
// disk beyond work_mem, as any function's do.
class ResultSet {
 public:
  ResultSet(FunctionCallInfo fcinfo, Call& call);

  // Begins the phase in which `rows` rows are written.
  void expect(uint64_t rows);

  // Each value is a Datum, or a std::optional<Datum> that is empty for NULL. They are copied. A
  // costly one may be given as a function, which is called only if the query uses its column.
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
  void store_held_rows();

  Call& call_;
  ReturnSetInfo* info_;
  HeldRows* held_;
  uint32_t used_columns_;
  uint64_t expected_ = 0;
  uint64_t written_ = 0;
};

// A text value in the current memory context.
Datum text_datum(std::string_view text);

}  // namespace pgp::pg
