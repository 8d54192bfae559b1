// What our functions do while a statement that calls them is planned: above all, tell how many rows
// they return, so that those are joined in the right way.
#include <algorithm>
#include <cstring>
#include <optional>

#include "pg/query/outer_with.h"
#include "pg/query/trial_plan.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"
}

namespace pgp::pg {
namespace {

bool calls_users_function(Node* node, void* /*argument*/) {
  if (node == nullptr) return false;
  const auto is_users = [](Oid function, void*) { return function >= FirstNormalObjectId; };
  return check_functions_in_node(node, is_users, nullptr) ||
         expression_tree_walker(node, as_walker(calls_users_function), nullptr);
}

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
    if (given == nullptr || root_ == nullptr) return std::nullopt;
    // A user's stable function is left to run once, with the call.
    Node* folded = guarded([&] {
      return calls_users_function(given, nullptr) ? given : estimate_expression_value(root_, given);
    });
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
  if (arguments.has("test_expr")) return arguments.rows_of("test_expr");
  if (arguments.has("baskets_expr")) return arguments.rows_of("baskets_expr");
  if (arguments.has("rules_expr")) return arguments.rows_of("rules_expr");
  if (arguments.has("window_size")) return arguments.rows_of("series_expr");
  return arguments.count(arguments.has("k") ? "k" : "top_k");
}

}  // namespace

PGP_EXPORT(pgp_row_estimate) {
  auto* node = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
  if (!IsA(node, SupportRequestRows)) PG_RETURN_POINTER(nullptr);
  auto* request = castNode(SupportRequestRows, node);
  if (request->node == nullptr || !IsA(request->node, FuncExpr)) PG_RETURN_POINTER(nullptr);
  std::optional<double> rows;
  entry_point([&] {
    const PlannedArguments arguments(*request);
    for (const char* name :
         {"table_expr", "query_expr", "train_expr", "test_expr", "itemsets_expr", "episodes_expr",
          "rules_expr", "baskets_expr", "series_expr", "other_expr"}) {
      if (const std::optional<Datum> written = arguments.constant(name, TEXTOID)) {
        refuse_outer_with(request->root, *castNode(FuncExpr, request->node), *written);
      }
    }
    rows = rows_of_call(arguments);
  });
  if (!rows) PG_RETURN_POINTER(nullptr);
  request->rows = clamp_row_est(*rows);
  PG_RETURN_POINTER(request);
}

}  // namespace pgp::pg
