#include "pg/query/stable_values.h"

#include "pg/base/scratch.h"
#include "pg/query/attempt.h"

extern "C" {
#include "datatype/timestamp.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
}

namespace pgp::pg {
namespace {

bool is_precise_time(Oid type, Datum value) {
  if (type != TIMESTAMPTZOID && type != TIMESTAMPOID && type != TIMEOID) return false;
  const int64 time = DatumGetInt64(value);
  return !TIMESTAMP_NOT_FINITE(time) && time % USECS_PER_SEC != 0;
}

// Returns false for a precise time.
bool add_value(Hasher& hasher, Expr* expression, EState* executor) {
  bool is_null = false;
  Datum value = ExecEvalExprSwitchContext(ExecPrepareExpr(expression, executor),
                                          GetPerTupleExprContext(executor), &is_null);
  hasher.add(is_null);
  if (is_null) return true;
  const Oid type = exprType(reinterpret_cast<Node*>(expression));
  int16 length = 0;
  bool by_value = false;
  get_typlenbyval(type, &length, &by_value);
  if (by_value) {
    hasher.add(value);
  } else {
    if (length == -1) value = PointerGetDatum(PG_DETOAST_DATUM(value));
    hasher.add_text({DatumGetPointer(value), datumGetSize(value, false, length)});
  }
  return !is_precise_time(type, value);
}

}  // namespace

std::optional<Digest> evaluate_stable_values(List* expressions) {
  if (expressions == NIL) return Digest{};
  const Scratch scratch;
  const InContext in_scratch(scratch);
  return guarded([&]() -> std::optional<Digest> {
    Hasher hasher;
    bool is_useful = true;
    const bool succeeded = attempt([&] {
      EState* executor = CreateExecutorState();
      for (int i = 0; is_useful && i < list_length(expressions); ++i) {
        is_useful = add_value(hasher, static_cast<Expr*>(list_nth(expressions, i)), executor);
      }
      FreeExecutorState(executor);
    });
    if (!succeeded || !is_useful) return std::nullopt;
    return hasher.digest();
  });
}

}  // namespace pgp::pg
