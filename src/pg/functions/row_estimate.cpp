// Tells the planner how few rows a call with k or top_k returns, so that joins to it use indexes.
#include <cstring>

#include "pg/base/api.h"

extern "C" {
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"
}

namespace {

// The position of k or top_k among a function's arguments, or -1.
int limit_position(Oid function) {
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (tuple == nullptr) return -1;
  Oid* types = nullptr;
  char** names = nullptr;
  char* modes = nullptr;
  int position = get_func_arg_info(tuple, &types, &names, &modes);
  ReleaseSysCache(tuple);
  while (names != nullptr && position-- > 0) {
    const bool is_limit =
        strcmp(names[position], "k") == 0 || strcmp(names[position], "top_k") == 0;
    if (is_limit && types[position] == INT8OID) return position;
  }
  return -1;
}

}  // namespace

PGP_EXPORT(pgp_row_estimate) {
  auto* node = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
  if (!IsA(node, SupportRequestRows)) PG_RETURN_POINTER(nullptr);
  auto* request = castNode(SupportRequestRows, node);
  if (request->node == nullptr || !IsA(request->node, FuncExpr)) PG_RETURN_POINTER(nullptr);
  const List* arguments = castNode(FuncExpr, request->node)->args;
  const int position = limit_position(request->funcid);
  if (position < 0 || position >= list_length(arguments)) PG_RETURN_POINTER(nullptr);

  Node* limit =
      estimate_expression_value(request->root, static_cast<Node*>(list_nth(arguments, position)));
  if (!IsA(limit, Const) || castNode(Const, limit)->constisnull) PG_RETURN_POINTER(nullptr);
  request->rows =
      clamp_row_est(static_cast<double>(DatumGetInt64(castNode(Const, limit)->constvalue)));
  PG_RETURN_POINTER(request);
}
