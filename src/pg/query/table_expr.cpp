#include "pg/query/table_expr.h"

#include "pg/types/value_order.h"

extern "C" {
#include "nodes/nodeFuncs.h"
#include "nodes/plannodes.h"
#include "optimizer/optimizer.h"
#include "tcop/tcopprot.h"
}

namespace pgp::pg {
namespace {

// Workers hand their rows over in packs, at next to no cost, and the planner has to know that. It
// then uses workers wherever it would for an aggregate over the same rows.
class FreeTupleTransfer : Immovable {
 public:
  FreeTupleTransfer() { parallel_tuple_cost = 0; }
  ~FreeTupleTransfer() { parallel_tuple_cost = before_; }

 private:
  double before_ = parallel_tuple_cost;
};

}  // namespace

std::string table_expr_text(const Arguments& arguments, std::string_view argument) {
  if (std::optional<std::string> text = arguments.text(argument)) return std::move(*text);
  throw Error(ErrorCode::kNullArgument, concat(argument, " must not be NULL"),
              "Give the name of a table or view, or a query.");
}

TableExpr::TableExpr(const Arguments& arguments, std::string_view argument)
    : argument_(argument), is_main_(argument == "table_expr" || argument == "train_expr") {
  const std::string text = table_expr_text(arguments, argument);
  const auto parameters = arguments.nullable_texts("params");
  parsed_ = parameters ? parse_query(argument, text, *parameters) : parse_query(argument, text, {});

  const List* targets = parsed_.query->targetList;
  for (int i = 0; i < list_length(targets); ++i) {
    const TargetEntry* target = list_nth_node(TargetEntry, targets, i);
    if (target->resjunk) continue;
    const auto* expression = reinterpret_cast<const Node*>(target->expr);
    columns_.push_back({target->resname != nullptr ? target->resname : "",
                        ValueType::of(guarded([&] { return exprType(expression); }),
                                      guarded([&] { return exprCollation(expression); }))});
  }
}

PlannedStmt* TableExpr::plan() const {
  if (plan_ == nullptr) {
    const FreeTupleTransfer free_transfer;
    guarded_in_query(parsed_.source, [&] {
      // The planner scribbles on its input, which the cache still needs.
      auto* query = static_cast<Query*>(copyObjectImpl(parsed_.query));
      plan_ = pg_plan_query(query, parsed_.source, CURSOR_OPT_PARALLEL_OK, parsed_.parameters);
    });
  }
  return plan_;
}

double TableExpr::estimated_rows() const { return plan()->planTree->plan_rows; }

Error TableExpr::wrong_column_count(std::string_view shapes) const {
  return {ErrorCode::kWrongColumns,
          concat(argument_, " must give ", shapes, ", but has ", columns_.size(),
                 columns_.size() == 1 ? " column" : " columns"),
          "Columns count by position. Select just the ones that the function takes."};
}

Error TableExpr::wrong_column_type(size_t index, std::string_view wanted, std::string hint) const {
  const Column& column = columns_[index];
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
