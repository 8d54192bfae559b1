// The values of stable expressions that hold no column, such as current_setting('app.tenant').
#pragma once

#include <optional>

#include "pg/base/scratch.h"
#include "pg/query/digest.h"

extern "C" {
#include "nodes/params.h"
}

struct ExprEvalStep;

namespace pgp::pg {

// Each expression is evaluated at most once. An error waits until a query gets to the expression,
// which it may never do.
class StableValues : Immovable {
 public:
  // The values lie in a child of `parent`. The planner may take those of immutable expressions for
  // constants if `may_fold`.
  StableValues(const List* expressions, MemoryContext parent, bool may_fold = false);

  // Empty unless is_complete(), or if a value is the time of day to the microsecond, which no later
  // transaction will ask for.
  const std::optional<Digest>& digest() const { return digest_; }

  // The n-th value is $n. One more parameter follows, which is NULL until the caller sets it.
  ParamListInfo parameters() const { return parameters_; }
  // Whether all values are there. If not, the executor asks for the missing ones, which a parallel
  // worker cannot do.
  bool is_complete() const { return parameters_->paramCompile == nullptr; }

 private:
  static void compile(ParamListInfo list, Param* parameter, ExprState* state, Datum* value,
                      bool* is_null);
  static void fetch(ExprState* state, ExprEvalStep* step, ExprContext* context);
  void evaluate(int index);

  const List* expressions_;
  Scratch memory_;
  bool may_fold_;
  ParamListInfo parameters_ = nullptr;  // a missing value has no type
  int failed_ = 0;                      // the expression that raised error_
  ErrorData* error_ = nullptr;
  std::optional<Digest> digest_;
};

}  // namespace pgp::pg
