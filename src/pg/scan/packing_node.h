// A plan node that parallel workers run below a Gather. The node feeds their rows to the engine,
// and turns the rest into packs for the leader, since a Gather costs more for each tuple than the
// scan that the workers share.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/base/basics.h"
#include "core/memory/buffer.h"
#include "pg/types/array_view.h"

namespace pgp::pg {

// Many rows in one bytea, the form in which parallel workers hand them to the leader.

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

void register_packing_node();

// Whether the plan ends in a plain Gather.
bool can_pack(const PlannedStmt* plan);

// Until the end of the scope, a plan that can pack has the node and returns packs.
class Packing : Immovable {
 public:
  // `feed` is a WorkerFeed's recipe, or empty to pack all rows.
  Packing(PlannedStmt* plan, std::string_view feed);
  ~Packing();

  // Whether an executor has started the node. None does if SPI has had to plan again.
  bool is_running() const { return executor_ != nullptr; }
  // Has the executor count the current pack as that many rows, which pg_stat_statements and pgaudit
  // then show.
  void count_as_rows(uint64_t rows) const;

 private:
  PlannedStmt* plan_;
  Plan* plain_tree_;
  EState* executor_ = nullptr;
};

}  // namespace pgp::pg
