// Where a table expression's rows come from. The reader and the functions know only this interface.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/exec/call.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

class Recording;

struct Column {
  std::string name;
  ValueType type;
};

// Takes one row. The values may be toasted. They are valid for this row only, and so is whatever
// the sink allocates in the current memory context.
using RowSink = FunctionRef<void(const Datum* values, const bool* nulls)>;

class RowSource : Immovable {
 public:
  virtual ~RowSource() = default;

  virtual const std::vector<Column>& columns() const = 0;
  virtual double estimated_rows() const = 0;
  // Whether running the source twice may repeat effects or give other rows.
  virtual bool is_volatile() const { return false; }
  // Whether run() can have parallel workers feed the engine.
  virtual bool has_workers() const { return false; }

  // Passes the rows to `sink`, and returns how many there were. If `feed` is not empty, workers
  // make a WorkerFeed of it and pass on only the rows that it does not take. A volatile source
  // also adds its rows to `recording`.
  //
  // If the sink throws engine::StartOver, the run ends in order before that is passed on: at once,
  // or when all rows are recorded.
  virtual uint64_t run(Call& call, RowSink sink, std::string_view feed,
                       Recording* recording) const = 0;
};

}  // namespace pgp::pg
