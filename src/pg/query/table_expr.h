// A *_expr argument: a source of rows, and the errors about its columns.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pg/call/arguments.h"
#include "pg/query/query_parser.h"
#include "pg/scan/row_source.h"

namespace pgp::pg {

class QuerySource;

// For the table_expr of a cluster function. Throws 22004 for NULL and 0A000 for a value of
// table_of.
void check_remote_table_expr(const Arguments& arguments);

// Parsed, checked and bound to `params`, but not yet run. A Reader reads the rows.
class TableExpr : Immovable {
 public:
  // Throws 22004 if the argument is NULL, and 22023 unless it is one query that only reads or a
  // valid value of table_of.
  TableExpr(const Arguments& arguments, std::string_view argument, RowOrder order = RowOrder::kAny);

  const std::string& argument() const { return argument_; }
  // Whether this is the function's first table expression, the one that is searched or mined.
  bool is_main() const { return is_main_; }
  const RowSource& source() const { return *source_; }
  const std::vector<Column>& columns() const { return source_->columns(); }
  double estimated_rows() const { return source_->estimated_rows(); }
  // Null unless the rows come from a query, which alone can use the cache or an index.
  const QuerySource* query() const;

  // 42804 errors. `shapes` is what the function takes, as in "(basket, item) or (items[])", and
  // `wanted` completes "must be ...".
  Error wrong_column_count(std::string_view shapes) const;
  Error wrong_column_type(size_t index, std::string_view wanted, std::string hint) const;
  // Throws 42804 unless GROUP BY accepts `type`, the column's own type or that of its elements.
  void require_equality(size_t index, const ValueType& type) const;

 private:
  std::string argument_;
  bool is_main_;
  std::unique_ptr<RowSource> source_;
};

}  // namespace pgp::pg
