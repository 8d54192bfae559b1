// A table expression's SPI plan, and what its rows depend on.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/base/basics.h"
#include "pg/query/dependencies.h"
#include "pg/query/planning.h"
#include "pg/query/query_parser.h"
#include "pg/query/stable_values.h"

struct CachedPlan;
struct CachedPlanSource;

namespace pgp::pg {

// A prepared query may outlive its transaction. One call uses it at a time.
class PreparedQuery : Immovable {
 public:
  // `settings` are the present planning_settings().
  PreparedQuery(const QueryText& written, const Digest& settings);

  // What SPI runs, such as "TABLE points".
  const char* source() const;
  _SPI_plan* spi_plan() const { return spi_plan_.get(); }
  // Valid until the query is planned or run.
  Query* query() const;
  const QueryDependencies& dependencies() const { return dependencies_; }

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
    void operator()(_SPI_plan* plan) const;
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

}  // namespace pgp::pg
