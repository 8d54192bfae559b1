// The support function of every call that reads a table expression. While the statement around the
// call is planned, it decides whether that statement may have workers, refuses a table that a WITH
// query shadows, and estimates the call's rows.
#include <algorithm>
#include <optional>

#include "pg/base/guard.h"
#include "pg/call/declaration.h"
#include "pg/call/parallel_mode.h"
#include "pg/call/result_set.h"
#include "pg/query/prepared_query.h"
#include "pg/query/subtransaction.h"
#include "pg/query/written_names.h"
#include "pg/table_of/call_columns.h"
#include "pg/table_of/table_value.h"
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

bool is_left_to_call(Node* node, void* /*argument*/) {
  if (node == nullptr) return false;
  const auto is_users = [](Oid function, void*) { return function >= FirstNormalObjectId; };
  return IsA(node, SubLink) || check_functions_in_node(node, is_users, nullptr) ||
         expression_tree_walker(node, as_walker(is_left_to_call), nullptr);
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

  // The distinct values of the first column.
  std::optional<double> keys(const PlannedCall& call) const {
    const std::string text = concat("SELECT DISTINCT _key FROM (", source, "\n) AS t (_key)");
    return trial_plan_rows(text_datum(text), call.constant(kParams));
  }

  std::string source;
  int columns;
  char last_category = TYPCATEGORY_UNKNOWN;  // of the last column's type
};

// The planner offers to simplify a call before it has merged any subquery with the call's query.
void prepare_statement(PlannerInfo* root, FuncExpr& expression) {
  const Declaration* function = declaration_of(expression.funcid);
  if (function == nullptr || root == nullptr || root->parse == nullptr) return;
  guarded([&] { note_call_columns(root, as_node(expression.args)); });
  const PlannedCall call(*function, root, expression);
  for (const Argument& argument : function->arguments) {
    if (!root->glob->parallelModeOK || !argument.is_read_here() || call.is_null(argument)) continue;
    Node* given = members_of(expression.args)[function->position(argument)];
    if (!allows_workers(root, given, call.constant(argument), call.constant(kParams)))
      veto_workers(root);
  }
}

RowEstimate estimate_rows(PlannerInfo* root, const FuncExpr& expression) {
  const Declaration* function = declaration_of(expression.funcid);
  if (function == nullptr) return {};
  const PlannedCall call(*function, root, expression);
  for (const Argument& argument : function->arguments) {
    const std::optional<Datum> text =
        argument.is_read_here() ? call.constant(argument) : std::nullopt;
    if (text && !is_table_value(varlena_bytes(*text))) refuse_outer_with(root, expression, *text);
  }
  return function->rows != nullptr ? function->rows(call) : std::nullopt;
}

}  // namespace

const Const* PlannedCall::folded(std::string_view argument) const {
  const int position = function_.position(argument);
  if (position < 0 || root_ == nullptr) return nullptr;
  Node* value = members_of(call_.args)[position];
  // A user's stable function is left to run once, with the call.
  guarded([&] {
    if (!IsA(value, Const) && !is_left_to_call(value, nullptr))
      value = estimate_expression_value(root_, value);
  });
  return IsA(value, Const) ? castNode(Const, value) : nullptr;
}

std::optional<Datum> PlannedCall::constant(std::string_view argument) const {
  const Const* value = folded(argument);
  return value != nullptr && !value->constisnull ? std::optional(value->constvalue) : std::nullopt;
}

bool PlannedCall::is_null(std::string_view argument) const {
  const Const* value = folded(argument);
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
  if (is_table_value(varlena_bytes(*text))) return {};
  return trial_plan_rows(*text, constant(kParams));
}

RowEstimate PlannedCall::baskets(std::string_view input) const {
  const RowEstimate lines = rows(input);
  if (!lines) return {};
  const ParsedInput table(*this, input);
  // Only (basket, item) has a row for each item.
  if (table.columns != 2 || table.last_category == TYPCATEGORY_ARRAY) return lines;
  return table.keys(*this).value_or(*lines);
}

RowEstimate PlannedCall::sequences(std::string_view input) const {
  const RowEstimate count = rows(input);
  if (!count) return {};
  const ParsedInput table(*this, input);
  if (table.columns > 2) return table.keys(*this);
  // Without a key there is one sequence, unless each row holds one in an array.
  return table.last_category == TYPCATEGORY_ARRAY ? *count : 1;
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
  if (IsA(node, SupportRequestSimplify)) {
    const auto& request = *castNode(SupportRequestSimplify, node);
    entry_point([&] { prepare_statement(request.root, *request.fcall); });
  }
  if (!IsA(node, SupportRequestRows)) return 0;
  auto* request = castNode(SupportRequestRows, node);
  if (request->node == nullptr || !IsA(request->node, FuncExpr)) return 0;
  RowEstimate rows;
  entry_point([&] { rows = estimate_rows(request->root, *castNode(FuncExpr, request->node)); });
  if (!rows) return 0;
  request->rows = clamp_row_est(*rows);
  PG_RETURN_POINTER(request);
}

}  // namespace pgp::pg
