// The rows that a function returns.
#pragma once

#include <array>
#include <optional>

#include "core/exec/call.h"
#include "pg/base/api.h"

struct ReturnSetInfo;

namespace pgp::pg {

// Rows spill to disk beyond work_mem, as any function's do.
class ResultSet {
 public:
  ResultSet(FunctionCallInfo fcinfo, Call& call);

  // Begins the phase in which `rows` rows are written.
  void expect(uint64_t rows);

  // Each value is a Datum, or a std::optional<Datum> that is empty for NULL. They are copied.
  template <class... Values>
  void add(const Values&... values) {
    std::array<Datum, sizeof...(Values)> datums{datum_of(values)...};
    std::array<bool, sizeof...(Values)> nulls{is_null(values)...};
    add_row(datums.data(), nulls.data(), sizeof...(Values));
  }

 private:
  static Datum datum_of(Datum value) { return value; }
  static Datum datum_of(const std::optional<Datum>& value) { return value.value_or(0); }
  static bool is_null(Datum /*value*/) { return false; }
  static bool is_null(const std::optional<Datum>& value) { return !value; }

  void add_row(Datum* datums, bool* nulls, int columns);

  Call& call_;
  ReturnSetInfo* info_;
  uint64_t expected_ = 0;
  uint64_t written_ = 0;
};

// A text value in the current memory context.
Datum text_datum(std::string_view text);

}  // namespace pgp::pg
