// Retrying a call, when the engine has died or has aborted it.
#pragma once

#include <map>
#include <string>

#include "pg/engine/dispatcher.h"
#include "pg/query/table_expr.h"
#include "pg/scan/recording.h"

namespace pgp::pg {

// What outlasts one attempt at a call. No row is returned before the last job has ended.
class Attempts : Immovable {
 public:
  const RetryState& retry_state() const { return retry_; }

  // Returns if the call may start over, and otherwise throws its error.
  void prepare_next(const engine::StartOver& why);

  // Like RowSource::run(), but never runs a volatile expression twice.
  uint64_t read(Call& call, const TableExpr& table, RowSink sink, std::string_view feed);

 private:
  RetryState retry_;
  MemoryContext context_ = CurrentMemoryContext;
  std::map<std::string, Recording> recordings_;  // by argument
  bool has_unrecorded_effects_ = false;
};

}  // namespace pgp::pg
