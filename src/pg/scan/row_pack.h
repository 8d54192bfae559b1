// Many rows in one bytea, the form in which parallel workers hand them to the leader.
#pragma once

#include <span>

#include "core/memory/buffer.h"
#include "pg/types/array_view.h"

namespace pgp::pg {

// After the header come the rows' values, their NULL flags, and the values that are passed by
// reference, to which the first part holds offsets.
struct PackHeader {
  int32 varlena_header;
  uint32 rows;
  uint64 rows_seen;  // with those that the worker fed to the engine
};

class PackWriter {
 public:
  explicit PackWriter(std::vector<Storage> columns) : columns_(std::move(columns)) { clear(); }

  // Detoasts, which is much of what workers are good for.
  void add(const Datum* values, const bool* nulls);
  void count_fed_row() { ++fed_; }

  bool empty() const { return rows_ == 0 && fed_ == 0; }
  // A few packs fit a worker's queue, and the leader hears of progress even if all rows are
  // fed.
  bool full() const { return bytes_.size() + heap_.size() >= 15 * kKiB || fed_ >= 16384; }

  // Valid until clear().
  Datum finish();
  void clear();

 private:
  std::vector<Storage> columns_;
  Buffer<char> bytes_;
  Buffer<char> nulls_;
  Buffer<char> heap_;
  uint32 rows_ = 0;
  uint64 fed_ = 0;
};

// Calls visit(values, nulls) for each row of a pack, and returns how many rows the worker saw.
// `row` is scratch for one row.
template <class Visit>
uint64_t unpack_rows(const PackHeader& pack, std::span<const Storage> columns, Datum* row,
                     const Visit& visit) {
  const size_t width = columns.size();
  const auto* values = reinterpret_cast<const Datum*>(&pack + 1);
  const auto* nulls = reinterpret_cast<const bool*>(values + pack.rows * width);
  const Datum heap = MAXALIGN(nulls + pack.rows * width);
  for (uint32 i = 0; i < pack.rows; ++i, values += width, nulls += width) {
    for (size_t column = 0; column < width; ++column) {
      row[column] = values[column] + (columns[column].by_value ? 0 : heap);
    }
    visit(row, nulls);
  }
  return pack.rows_seen;
}

}  // namespace pgp::pg
