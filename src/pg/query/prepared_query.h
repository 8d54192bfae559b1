// A table expression's SPI plan and what its rows depend on. A backend keeps such prepared queries,
// so that a repeated call neither parses nor plans.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>

#include "core/base/basics.h"
#include "core/memory/memory_budget.h"
#include "pg/query/dependencies.h"
#include "pg/query/planning.h"
#include "pg/query/query_parser.h"
#include "pg/query/stable_values.h"

namespace pgp::pg {

// A prepared query may outlive its transaction. One call uses it at a time.
class PreparedQuery : Immovable {
 public:
  // `settings` are the present planning_settings().
  PreparedQuery(const QueryText& written, const Digest& settings);

  // What SPI runs, such as "TABLE points".
  const char* source() const;
  SPIPlanPtr spi_plan() const { return spi_plan_.get(); }
  // Valid until the query is planned or run.
  Query* query() const;
  const QueryDependencies& dependencies() const { return dependencies_; }

  // Makes a statement that is being planned depend on this query's tables, views and functions.
  void add_dependencies_to(PlannerGlobal& statement) const;

  // The values of the hoisted expressions, which the plans take as parameters. They are evaluated
  // when first asked for, and kept until end_call().
  const StableValues& values();
  void end_call() { values_.reset(); }
  // Hold the result during any step that may plan the query.
  Planning planning();

  // The planner's guess before the call, which evaluates no hoisted expression. Nothing if the role
  // may not read the tables, since the guess tells of their values.
  std::optional<double> guess_rows();

  // Plans the query if it has not been planned. SPI runs the same plan, unless that is invalidated.
  PlannedStmt* plan();
  const PlanDependencies& plan_dependencies();
  // What make() gave the first time: a plan of the same rows in an index's order, or null.
  PlannedStmt* ordered_plan(FunctionRef<PlannedStmt*()> make);

  // Takes the locks that parsing and planning would, and returns whether they would come to the
  // same. The planning_settings() must be the same.
  bool revalidate();
  // After a run: whether the dependencies describe what ran.
  bool ran_as_described();

  size_t bytes() const;

 private:
  struct Release {
    void operator()(MemoryContext context) const;
    void operator()(SPIPlanPtr plan) const;
    void operator()(CachedPlan* plan) const;
  };

  bool is_current() const;
  const List* hoisted() const;

  Digest settings_;
  uint64_t parsed_at_;  // in catalog_changes()
  std::unique_ptr<MemoryContextData, Release> context_;
  std::unique_ptr<_SPI_plan, Release> spi_plan_;
  CachedPlanSource* source_ = nullptr;
  std::unique_ptr<CachedPlan, Release> plan_;
  std::optional<PlannedStmt*> ordered_plan_;
  QueryDependencies dependencies_;
  PlanDependencies plan_dependencies_;
  std::optional<StableValues> values_;
  // Set if the query is valid for this_moment() only, that is, for the other calls of one
  // statement.
  std::optional<Digest> moment_;
};

// A prepared query for one call: a kept one if that is still right, or else a new one. Afterwards
// the query is kept, unless it is large or cache_size is 0.
class QueryLease : Immovable {
 public:
  explicit QueryLease(const QueryText& written);
  ~QueryLease();

  PreparedQuery& operator*() const { return *held_.front().query; }
  PreparedQuery* operator->() const { return held_.front().query.get(); }

  struct Entry {
    Digest name;  // of the QueryText and the planning_settings()
    std::unique_ptr<PreparedQuery> query;
    size_t bytes = 0;
  };

 private:
  // A list of one entry, since lists trade their entries without allocating.
  std::list<Entry> held_;
  // A query that is too large to keep counts against memory_limit.
  std::shared_ptr<MemoryBudget> budget_ = BudgetScope::current();
  size_t charged_ = 0;
};

void forget_kept_queries();

}  // namespace pgp::pg
