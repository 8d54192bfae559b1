#include "pg/query/table_expr.h"

#include <utility>

#include "pg/scan/query_source.h"
#include "pg/table_of/table_value.h"
#include "pg/types/value_order.h"

namespace pgp::pg {
namespace {

std::string_view required_text(const Arguments& arguments, std::string_view argument) {
  if (const std::optional<Datum> text = arguments.datum(argument)) return varlena_bytes(*text);
  throw Error(ErrorCode::kNullArgument, concat(argument, " must not be NULL"),
              "Give the name of a table or view, or a query.");
}

}  // namespace

void check_remote_table_expr(const Arguments& arguments) {
  if (!is_table_value(required_text(arguments, kTableExpr))) return;
  throw Error(ErrorCode::kNotSupported,
              "table_expr runs on the shards, so it cannot be a value of table_of",
              "Give the name of a table or a query as text. For local rows, call the function "
              "without cluster_.");
}

TableExpr::TableExpr(const Arguments& arguments, std::string_view argument, RowOrder order)
    : argument_(argument), is_main_(arguments.role(argument) == TableRole::kMain) {
  const std::string_view text = required_text(arguments, argument);
  if (is_table_value(text)) {
    source_ = std::make_unique<ValueSource>(argument_, text);
  } else {
    source_ =
        std::make_unique<QuerySource>(QueryText{argument_, text, arguments.datum(kParams), order});
  }
}

const QuerySource* TableExpr::query() const {
  return dynamic_cast<const QuerySource*>(source_.get());
}

Error TableExpr::wrong_column_count(std::string_view shapes) const {
  return {ErrorCode::kWrongColumns,
          concat(argument_, " must give ", shapes, ", but has ", columns().size(),
                 columns().size() == 1 ? " column" : " columns"),
          "Columns count by position. Select just the ones that the function takes."};
}

Error TableExpr::wrong_column_type(size_t index, std::string_view wanted, std::string hint) const {
  const Column& column = columns()[index];
  return {ErrorCode::kWrongColumns,
          concat("column ", index + 1, " (", pg::quoted(column.name), ") of ", argument_,
                 " must be ", wanted, ", but is of type ", column.type.name()),
          std::move(hint)};
}

void TableExpr::require_equality(size_t index, const ValueType& type) const {
  if (has_equality(type)) return;
  throw wrong_column_type(index, "of a type that GROUP BY accepts",
                          "Cast it, for example to text.");
}

}  // namespace pgp::pg
