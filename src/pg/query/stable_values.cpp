#include "pg/query/stable_values.h"

#include "pg/query/subtransaction.h"

extern "C" {
#include "datatype/timestamp.h"
#include "executor/execExpr.h"
}

namespace pgp::pg {
namespace {

bool is_precise_time(Oid type, Datum value) {
  if (type != TIMESTAMPTZOID && type != TIMESTAMPOID && type != TIMEOID) return false;
  const int64 time = DatumGetInt64(value);
  return !TIMESTAMP_NOT_FINITE(time) && time % USECS_PER_SEC != 0;
}

std::optional<Digest> digest_of_values(const ParamExternData* values, int count) {
  Hasher hasher;
  for (const ParamExternData* next = values; next != values + count; ++next) {
    hasher.add(next->isnull);
    if (next->isnull) continue;
    if (is_precise_time(next->ptype, next->value)) return std::nullopt;
    if (get_typbyval(next->ptype)) {
      hasher.add(next->value);
    } else {
      hasher.add_text(
          {start_of(next->value), datumGetSize(next->value, false, get_typlen(next->ptype))});
    }
  }
  return hasher.digest();
}

Scratch child_of(MemoryContext parent) {
  const InContext in_parent(parent);
  return {};
}

}  // namespace

StableValues::StableValues(const List* expressions, MemoryContext parent, bool may_fold)
    : expressions_(expressions), memory_(child_of(parent)), may_fold_(may_fold) {
  const int count = list_length(expressions);
  const InContext in_memory(memory_);
  guarded([&] {
    parameters_ = makeParamList(count + 1);
    std::fill_n(parameters_->params, count + 1, ParamExternData{0, true, 0, InvalidOid});
    const auto evaluate_all = [&] {
      for (; failed_ < count; ++failed_) evaluate(failed_);
    };
    if (count == 0) {
      digest_ = Digest{};
    } else if (try_in_subtransaction(evaluate_all, &error_)) {
      digest_ = digest_of_values(parameters_->params, count);
    } else {
      parameters_->paramCompile = compile;
      parameters_->paramCompileArg = this;
    }
  });
}

void StableValues::evaluate(int index) {
  auto* expression = static_cast<Node*>(list_nth(expressions_, index));
  EState* executor = CreateExecutorState();
  ParamExternData result{0, true, 0, exprType(expression)};
  if (may_fold_ && !contain_mutable_functions(expression)) result.pflags = PARAM_FLAG_CONST;
  const Datum value =
      ExecEvalExprSwitchContext(ExecPrepareExpr(reinterpret_cast<Expr*>(expression), executor),
                                GetPerTupleExprContext(executor), &result.isnull);
  if (!result.isnull) {
    MemoryContext outer = MemoryContextSwitchTo(memory_);
    const int16 length = get_typlen(result.ptype);
    result.value = length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
                                : datumCopy(value, get_typbyval(result.ptype), length);
    MemoryContextSwitchTo(outer);
  }
  FreeExecutorState(executor);
  parameters_->params[index] = result;
}

void StableValues::compile(ParamListInfo list, Param* parameter, ExprState* state, Datum* value,
                           bool* is_null) {
  ExprEvalStep step{};
  step.opcode = EEOP_PARAM_CALLBACK;
  step.resvalue = value;
  step.resnull = is_null;
  step.d.cparam.paramfunc = fetch;
  step.d.cparam.paramarg = list->paramCompileArg;
  step.d.cparam.paramid = parameter->paramid;
  ExprEvalPushStep(state, &step);
}

void StableValues::fetch(ExprState* /*state*/, ExprEvalStep* step, ExprContext* /*context*/) {
  auto& self = *static_cast<StableValues*>(step->d.cparam.paramarg);
  const int index = step->d.cparam.paramid - 1;
  if (self.error_ != nullptr && index == self.failed_) raise_again(*self.error_);
  const ParamExternData& known = self.parameters_->params[index];
  if (known.ptype == InvalidOid) self.evaluate(index);
  *step->resvalue = known.value;
  *step->resnull = known.isnull;
}

}  // namespace pgp::pg
