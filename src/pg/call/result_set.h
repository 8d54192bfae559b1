// The rows that a function returns, and the buffer in which a result scan takes them.
#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <optional>
#include <vector>

#include "core/base/basics.h"
#include "core/exec/call.h"
#include "pg/base/scratch.h"
#include "pg/types/array_view.h"

namespace pgp::pg {

// Holds only the columns that the query uses. All buffered results of a connection together take at
// most a quarter of memory_limit, so that the query's later calls still have memory.
class BufferedResult : Immovable {
 public:
  // A bit for each column, the first one lowest.
  using ColumnSet = uint32_t;
  static constexpr int kMostColumns = 32;

  // Takes the results of the calls through `function`.
  BufferedResult(const FmgrInfo* function, TupleDesc row, ColumnSet used);
  ~BufferedResult();

  // Null if no result scan is making the call.
  static BufferedResult* of(const FmgrInfo* function);

  ColumnSet used() const { return used_; }
  size_t size() const { return rows_; }

  // Returns false, and adds nothing, if the row does not fit.
  bool add(const Datum* values, const bool* nulls);
  // Sets the used columns. The values are valid until the next add() or clear().
  void get(size_t row, Datum* values, bool* nulls) const;
  void clear();

 private:
  struct Column {
    int index;
    Storage storage;
  };

  bool grow(size_t heap_bytes);

  const FmgrInfo* function_;
  ColumnSet used_;
  std::vector<Column> columns_;
  size_t rows_ = 0;
  // For each row, the set of its NULL columns and then its values, or their offsets in `heap_`.
  Buffer<Datum> words_;
  Buffer<char> heap_;
};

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
