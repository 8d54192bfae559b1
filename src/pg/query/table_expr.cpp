#include "pg/query/table_expr.h"

#include <utility>

#include "pg/scan/query_source.h"
#include "pg/types/value_order.h"

namespace pgp::pg {
namespace {

std::string_view required_text(const Arguments& arguments, std::string_view argument) {
  if (const std::optional<Datum> text = arguments.datum(argument)) return varlena_bytes(*text);
  throw Error(ErrorCode::kNullArgument, concat(argument, " must not be NULL"),
              "Give the name of a table or view, or a query.");
}

}  // namespace

std::string table_expr_text(const Arguments& arguments, std::string_view argument) {
  return std::string(required_text(arguments, argument));
}

TableExpr::TableExpr(const Arguments& arguments, std::string_view argument, RowOrder order)
    : argument_(argument),
      is_main_(arguments.role(argument) == TableRole::kMain),
      source_(std::make_unique<QuerySource>(QueryText{argument_, required_text(arguments, argument),
                                                      arguments.datum("params"), order})) {}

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
