// A function's result in memory, in the form in which a result scan returns it.
#pragma once

#include <vector>

#include "core/base/basics.h"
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

}  // namespace pgp::pg
