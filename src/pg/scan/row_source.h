// Where a table expression's rows come from. The reader and the functions know only this interface.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/exec/call.h"
#include "engine/run/identity.h"
#include "pg/query/digest.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

class Recording;
using engine::ReadIdentity;
using engine::Scope;
using engine::SiteId;

struct Column {
  std::string name;
  ValueType type;
};

// Takes one row. The values may be toasted. They are valid for this row only, and so is whatever
// the sink allocates in the current memory context.
using RowSink = FunctionRef<void(const Datum* values, const bool* nulls)>;

// When RowSource::identify() asks whether an identity is worth its cost.
enum class Ask { kIfCostly, kAlways };

class RowSource : Immovable {
 public:
  virtual ~RowSource() = default;

  virtual const std::vector<Column>& columns() const = 0;
  virtual double estimated_rows() const = 0;
  // Whether running the source twice may repeat effects or give other rows.
  virtual bool is_volatile() const = 0;
  // Whether run() can have parallel workers feed the engine.
  virtual bool has_workers() const = 0;

  // Passes the rows to `sink`, and returns how many there were. If `feed` is not empty, workers
  // make a WorkerFeed of it and pass on only the rows that it does not take. A volatile source
  // also adds its rows to `recording`.
  //
  // If the sink throws engine::StartOver, the run ends in order before that is passed on: at once,
  // or when all rows are recorded.
  virtual uint64_t run(Call& call, RowSink sink, std::string_view feed,
                       Recording* recording) const = 0;

  // What the cache knows a read by; see docs/internals/cache.md. Empty if nothing may be kept or
  // used, as for a volatile source, under cache_size = 0, or for a role that may not read the
  // tables. `function` is the call's own, whose fn_extra this takes. `layout` names the Input's
  // class and every option that changes what the decoder makes.
  //
  // The version of a large table that is not vacuumed costs a good part of a read. Then, or always,
  // `is_worth_it` is asked first, with the key; if it says no, the result is empty.
  virtual std::optional<ReadIdentity> identify(
      Call& call, FmgrInfo* function, std::string_view layout, Ask ask,
      FunctionRef<bool(const Digest& key)> is_worth_it) const = 0;
  // Before a kept input is used: lets other extensions audit or refuse the read that it stands for.
  virtual void audit_kept_read() const = 0;
  // After a read, and before others can find its rows. False if a definition or a setting has
  // changed meanwhile, so that `identity` may not describe the rows.
  virtual bool still_holds(const ReadIdentity& identity) const = 0;
  // What the cache lists for the kept rows, and which tables' drop frees them.
  virtual engine::Origin origin(Scope scope, uint64_t rows) const = 0;
};

}  // namespace pgp::pg
