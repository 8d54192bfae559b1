// A *_expr argument.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pg/query/arguments.h"
#include "pg/query/kept_queries.h"
#include "pg/types/value_type.h"

namespace pgp::pg {

struct Column {
  std::string name;
  ValueType type;
};

// Throws 22004 if the argument is NULL.
std::string table_expr_text(const Arguments& arguments, std::string_view argument);

// Parsed, checked and bound to `params`, but not yet run. SqlCall reads it.
class TableExpr : Immovable {
 public:
  // Throws 22004 if the argument is NULL and 22023 if it is not one query that only reads.
  TableExpr(const Arguments& arguments, std::string_view argument, RowOrder order = RowOrder::kAny);

  const std::string& argument() const { return argument_; }
  // Whether this is the function's first table expression, the one that is searched or mined.
  bool is_main() const { return is_main_; }
  const std::vector<Column>& columns() const { return columns_; }
  // As the caller wrote it.
  std::string_view text() const { return text_.text; }
  // Whether running it twice may repeat effects or give other rows.
  bool is_volatile() const { return query_->dependencies().is_volatile; }

  PreparedQuery& prepared() const { return *query_; }
  // What its stable expressions come to, evaluated once. Empty if they are of no use to a key.
  const std::optional<Digest>& stable_values() const;

  // The planner's guess.
  double estimated_rows() const;
  PlannedStmt* plan() const { return query_->plan(); }

  // 42804 errors. `shapes` is what the function takes, as in "(basket, item) or (items[])", and
  // `wanted` completes "must be ...".
  Error wrong_column_count(std::string_view shapes) const;
  Error wrong_column_type(size_t index, std::string_view wanted, std::string hint) const;
  // Throws 42804 unless GROUP BY accepts `type`, the column's own type or that of its elements.
  void require_equality(size_t index, const ValueType& type) const;

 private:
  std::string argument_;
  bool is_main_;
  QueryText text_;
  QueryLease query_;
  std::vector<Column> columns_;
  mutable bool has_stable_values_ = false;
  mutable std::optional<Digest> stable_values_;
};

}  // namespace pgp::pg
