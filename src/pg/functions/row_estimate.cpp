// Tells the planner how many rows a call returns, so that it joins them in the right way.
#include <algorithm>
#include <cstring>
#include <optional>

#include "pg/query/trial_plan.h"

extern "C" {
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"
}

namespace pgp::pg {
namespace {

// A call's arguments, as far as the planner knows them.
class PlannedArguments {
 public:
  explicit PlannedArguments(const SupportRequestRows& request)
      : root_(request.root), values_(castNode(FuncExpr, request.node)->args) {
    guarded([&] {
      HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(request.funcid));
      if (tuple == nullptr) elog(ERROR, "cache lookup failed for function %u", request.funcid);
      Oid* types = nullptr;
      char* modes = nullptr;
      get_func_arg_info(tuple, &types, &names_, &modes);
      ReleaseSysCache(tuple);
    });
  }

  bool has(const char* name) const { return find(name) != nullptr; }

  // Nothing if it is NULL, of another type, or not known before the query runs.
  std::optional<Datum> constant(const char* name, Oid type) const {
    Node* given = find(name);
    if (given == nullptr) return std::nullopt;
    Node* folded = guarded([&] { return estimate_expression_value(root_, given); });
    if (!IsA(folded, Const)) return std::nullopt;
    const Const* value = castNode(Const, folded);
    if (value->constisnull || value->consttype != type) return std::nullopt;
    return value->constvalue;
  }

  std::optional<double> count(const char* name) const {
    const std::optional<Datum> value = constant(name, INT8OID);
    return value ? std::optional(static_cast<double>(DatumGetInt64(*value))) : std::nullopt;
  }

  std::optional<double> rows_of(const char* table_expr) const {
    const std::optional<Datum> text = constant(table_expr, TEXTOID);
    return text ? trial_plan_rows(*text, constant("params", TEXTARRAYOID)) : std::nullopt;
  }

 private:
  Node* find(const char* name) const {
    for (int i = 0; names_ != nullptr && i < list_length(values_); ++i) {
      if (std::strcmp(names_[i], name) == 0) return static_cast<Node*>(list_nth(values_, i));
    }
    return nullptr;
  }

  PlannerInfo* root_;
  const List* values_;
  char** names_ = nullptr;
};

std::optional<double> rows_of_join(const PlannedArguments& arguments) {
  // The default of k. It also stands for an unknown k, and for what lies within max_distance.
  constexpr double kUsualNeighbours = 5;
  // A smaller k is not worth planning the searched table for.
  constexpr double kManyNeighbours = 100;
  const std::optional<double> queries = arguments.rows_of("query_expr");
  if (!queries) return std::nullopt;
  double k = arguments.count("k").value_or(kUsualNeighbours);
  if (k > kManyNeighbours) k = std::min(k, arguments.rows_of("table_expr").value_or(k));
  return *queries * k;
}

std::optional<double> rows_of_call(const PlannedArguments& arguments) {
  if (arguments.has("query_expr")) return rows_of_join(arguments);
  return arguments.count(arguments.has("k") ? "k" : "top_k");
}

}  // namespace

PGP_EXPORT(pgp_row_estimate) {
  auto* node = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
  if (!IsA(node, SupportRequestRows)) PG_RETURN_POINTER(nullptr);
  auto* request = castNode(SupportRequestRows, node);
  if (request->node == nullptr || !IsA(request->node, FuncExpr)) PG_RETURN_POINTER(nullptr);
  std::optional<double> rows;
  entry_point([&] { rows = rows_of_call(PlannedArguments(*request)); });
  if (!rows) PG_RETURN_POINTER(nullptr);
  request->rows = clamp_row_est(*rows);
  PG_RETURN_POINTER(request);
}

}  // namespace pgp::pg
