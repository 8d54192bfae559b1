// The support function of every call that reads a table expression. While the statement around the
// call is planned, it refuses a table that a WITH query shadows, and estimates the call's rows.
#include <algorithm>
#include <optional>

#include "pg/base/guard.h"
#include "pg/call/declaration.h"
#include "pg/call/result_set.h"
#include "pg/query/prepared_query.h"
#include "pg/query/subtransaction.h"
#include "pg/query/written_names.h"
#include "pg/types/array_view.h"
#include "pg/types/value_type.h"

extern "C" {
#include "nodes/supportnodes.h"
}

namespace pgp::pg {
namespace {

// A view may name itself in a table expression, and then planning it would never end.
class Trial : Immovable {
 public:
  Trial() { is_under_way = true; }
  ~Trial() { is_under_way = false; }

  static inline bool is_under_way = false;
};

std::optional<double> plan_rows(Datum table_expr, std::optional<Datum> params) {
  // Longer lists are left to the call, which charges them to memory_limit.
  constexpr size_t kMostParameters = 65535;
  if (params && ArrayView(*params).size() > kMostParameters) return std::nullopt;
  return QueryLease({"", varlena_bytes(table_expr), params})->guess_rows();
}

// The planner's guess at the rows of `table_expr`, a text, given `params`, a text[]. Nothing if the
// text is faulty or the caller may not read its tables: the call may never run, and raises the
// error itself if it does.
std::optional<double> trial_plan_rows(Datum table_expr, std::optional<Datum> params) {
  if (Trial::is_under_way || !ActiveSnapshotSet()) return std::nullopt;
  const Trial trial;
  std::optional<double> rows;
  guarded([&] {
    try_in_subtransaction([&] { entry_point([&] { rows = plan_rows(table_expr, params); }); });
  });
  return rows;
}

bool calls_users_function(Node* node, void* /*argument*/) {
  if (node == nullptr) return false;
  const auto is_users = [](Oid function, void*) { return function >= FirstNormalObjectId; };
  return check_functions_in_node(node, is_users, nullptr) ||
         expression_tree_walker(node, as_walker(calls_users_function), nullptr);
}

// Null unless the argument at `position` is known before the query runs.
const Const* constant_at(const SupportRequestRows& request, int position) {
  if (position < 0 || request.root == nullptr) return nullptr;
  auto* given = static_cast<Node*>(list_nth(castNode(FuncExpr, request.node)->args, position));
  // A user's stable function is left to run once, with the call.
  Node* folded = guarded([&] {
    return calls_users_function(given, nullptr) ? given
                                                : estimate_expression_value(request.root, given);
  });
  return IsA(folded, Const) ? castNode(Const, folded) : nullptr;
}

// A table expression that trial_plan_rows() has accepted.
struct ParsedInput {
  ParsedInput(const PlannedCall& call, std::string_view input) {
    const QueryLease query(
        {"", varlena_bytes(call.constant(input).value()), call.constant(kParams)});
    List* targets = query->query()->targetList;
    source = query->source();
    source.erase(source.find_last_not_of("; \t\r\n") + 1);
    columns = ExecCleanTargetListLength(targets);
    if (columns == 0) return;
    const auto* last = as_node(list_nth_node(TargetEntry, targets, columns - 1)->expr);
    last_category = ValueType::of(guarded([&] { return exprType(last); }), InvalidOid).category();
  }

  std::string source;
  int columns;
  char last_category = TYPCATEGORY_UNKNOWN;  // of the last column's type
};

const Declaration* declaration_of(const FuncExpr& call) {
  const char* symbol = guarded([&] {
    HeapTuple row = catalog_row(PROCOID, call.funcid);
    if (row == nullptr) elog(ERROR, "cache lookup failed for function %u", call.funcid);
    return text_field(PROCOID, row, Anum_pg_proc_prosrc);
  });
  return find_declaration(symbol, list_length(call.args));
}

}  // namespace

std::optional<Datum> PlannedCall::constant(std::string_view argument) const {
  const Const* value = constant_at(request_, function_.position(argument));
  return value != nullptr && !value->constisnull ? std::optional(value->constvalue) : std::nullopt;
}

bool PlannedCall::is_null(std::string_view argument) const {
  const Const* value = constant_at(request_, function_.position(argument));
  return value != nullptr && value->constisnull;
}

RowEstimate PlannedCall::integer(std::string_view argument) const {
  const Argument& declared = function_.arguments.at(function_.position(argument));
  if (const std::optional<Datum> value = constant(argument)) {
    return declared.type == INT8OID ? DatumGetInt64(*value) : DatumGetInt32(*value);
  }
  return declared.default_number();
}

RowEstimate PlannedCall::rows(std::string_view input) const {
  const std::optional<Datum> text = constant(input);
  if (!text || function_.arguments[function_.position(input)].role == TableRole::kRemote) return {};
  return trial_plan_rows(*text, constant(kParams));
}

RowEstimate PlannedCall::baskets(std::string_view input) const {
  const RowEstimate lines = rows(input);
  if (!lines) return {};
  const ParsedInput table(*this, input);
  // Only (basket, item) has a row for each item.
  if (table.columns != 2 || table.last_category == TYPCATEGORY_ARRAY) return lines;
  const std::string keys = concat("SELECT DISTINCT _key FROM (", table.source, "\n) AS t (_key)");
  return trial_plan_rows(text_datum(keys), constant(kParams)).value_or(*lines);
}

RowEstimate PlannedCall::points(std::string_view input) const {
  // No statistic gives the length of a series in an array.
  constexpr double kUsualLength = 1000;
  const RowEstimate count = rows(input);
  if (!count || ParsedInput(*this, input).last_category == TYPCATEGORY_NUMERIC) return count;
  return *count * kUsualLength;
}

double PlannedCall::at_most(double k, std::string_view input) const {
  // A smaller k is not worth planning the input for.
  constexpr double kMany = 100;
  return k > kMany ? std::min(k, rows(input).value_or(k)) : k;
}

PGP_EXPORT(pgp_row_estimate) {
  auto* node = as_node(PG_GETARG_POINTER(0));
  if (!IsA(node, SupportRequestRows)) PG_RETURN_POINTER(nullptr);
  auto* request = castNode(SupportRequestRows, node);
  if (request->node == nullptr || !IsA(request->node, FuncExpr)) PG_RETURN_POINTER(nullptr);
  RowEstimate rows;
  entry_point([&] {
    const FuncExpr& expression = *castNode(FuncExpr, request->node);
    const Declaration* function = declaration_of(expression);
    if (function == nullptr) return;
    const PlannedCall call(*function, *request);
    for (const Argument& argument : function->arguments) {
      if (argument.role != TableRole::kMain && argument.role != TableRole::kOther) continue;
      const std::optional<Datum> text = call.constant(argument);
      if (text) refuse_outer_with(request->root, expression, *text);
    }
    if (function->rows != nullptr) rows = function->rows(call);
  });
  if (!rows) PG_RETURN_POINTER(nullptr);
  request->rows = clamp_row_est(*rows);
  PG_RETURN_POINTER(request);
}

}  // namespace pgp::pg
