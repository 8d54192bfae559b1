// A table expression in the order of its last column's distance from a pattern, through an index.
#pragma once

#include "pg/query/statement.h"
#include "pg/query/table_expr.h"

namespace pgp::pg {

class OrderedPlan {
 public:
  // Nothing unless the planner can get that order from a patterns index.
  static std::optional<OrderedPlan> of(const TableExpr& table);

  // Costs in the planner's units.
  double startup_cost() const;
  double cost_of_rows(double rows) const;

  // Whether the plan gives all rows of its indexes, and nothing else.
  bool is_whole_column() const;

  // Calls take(values, nulls) until that returns false. The distance follows the expression's own
  // columns. `pattern` is from pack_pattern().
  void run(Datum pattern, FunctionRef<bool(const Datum*, const bool*)> take) const;

  // Returns work(). All calls of run() inside `work` are one statement to whatever audits or counts
  // statements.
  template <class Work>
  auto as_one_statement(const Work& work) const {
    decltype(work()) result;
    hold_statement([&] { result = work(); });
    return result;
  }

 private:
  void hold_statement(FunctionRef<void()> work) const;

  OrderedPlan(const TableExpr& table, PlannedStmt* plan) : table_(&table), plan_(plan) {}

  const TableExpr* table_;
  PlannedStmt* plan_;
  mutable MemoryContext statement_memory_ = nullptr;  // set while a statement is held
  mutable QueryDesc* statement_ = nullptr;            // from its first run on
};

// Whether a plan finds its rows through any index.
bool uses_an_index(const PlannedStmt& plan);

}  // namespace pgp::pg
