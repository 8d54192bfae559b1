#include "pg/query/prepared_query.h"

#include "pg/base/scratch.h"
#include "pg/query/session_state.h"

extern "C" {
#include "executor/spi.h"
#include "optimizer/optimizer.h"
#include "storage/lmgr.h"
#include "utils/plancache.h"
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

void lock_all(const List* relations) {
  for (int i = 0; i < list_length(relations); ++i) {
    LockRelationOid(list_nth_oid(relations, i), AccessShareLock);
  }
}

template <class Tree>
Tree* copy_into(MemoryContext context, const Tree* tree) {
  const InContext in_context(context);
  return guarded([&] { return static_cast<Tree*>(copyObjectImpl(tree)); });
}

}  // namespace

void PreparedQuery::Release::operator()(MemoryContext context) const {
  MemoryContextDelete(context);
}
void PreparedQuery::Release::operator()(SPIPlanPtr plan) const { SPI_freeplan(plan); }
void PreparedQuery::Release::operator()(CachedPlan* plan) const {
  ReleaseCachedPlan(plan, nullptr);
}

PreparedQuery::PreparedQuery(const QueryText& written, const Digest& settings)
    : settings_(settings), parsed_at_(guarded(catalog_changes)), context_(guarded([] {
        return AllocSetContextCreateInternal(TopMemoryContext, "pg_patterns query",
                                             ALLOCSET_SMALL_SIZES);
      })) {
  const Scratch scratch;
  const InContext in_scratch(scratch);
  spi_plan_.reset(parse_query(written, context_.get()));
  source_ = static_cast<CachedPlanSource*>(linitial(SPI_plan_get_plan_sources(spi_plan())));
  // Before the planner reads the same definitions, so that ran_as_described() sees any change.
  dependencies_ = guarded([&] { return query_dependencies(query()); });
  dependencies_.stable_expressions = copy_into(context_.get(), dependencies_.stable_expressions);
  if (dependencies_.has_fleeting_constants) moment_ = guarded(this_moment);
}

const char* PreparedQuery::source() const { return source_->query_string; }
Query* PreparedQuery::query() const { return linitial_node(Query, source_->query_list); }

PlannedStmt* PreparedQuery::plan() {
  if (plan_) return linitial_node(PlannedStmt, plan_->stmt_list);
  const Scratch scratch;
  const InContext in_scratch(scratch);
  std::unique_ptr<CachedPlan, Release> made;
  {
    const FreeTupleTransfer free_transfer;
    guarded_in_query(source(),
                     [&] { made.reset(GetCachedPlan(source_, nullptr, nullptr, nullptr)); });
  }
  PlannedStmt* statement = linitial_node(PlannedStmt, made->stmt_list);
  plan_dependencies_ = guarded([&] { return pg::plan_dependencies(statement, dependencies_); });
  plan_dependencies_.relations = copy_into(context_.get(), plan_dependencies_.relations);
  const bool has_foreign_parts = dependencies_.is_known && !plan_dependencies_.is_known;
  if (!moment_ &&
      (has_foreign_parts || plan_dependencies_.follows_snapshot || statement->transientPlan)) {
    moment_ = guarded(this_moment);
  }
  plan_ = std::move(made);
  return statement;
}

const PlanDependencies& PreparedQuery::plan_dependencies() {
  plan();
  return plan_dependencies_;
}

PlannedStmt* PreparedQuery::ordered_plan(FunctionRef<PlannedStmt*()> make) {
  if (ordered_plan_) return *ordered_plan_;
  const Scratch scratch;
  const InContext in_scratch(scratch);
  return ordered_plan_.emplace(copy_into(context_.get(), make()));
}

bool PreparedQuery::is_current() const {
  // Stricter than SPI, which overlooks a new table or function that hides the one in the plan.
  return catalog_changes() == parsed_at_ && source_->is_valid &&
         (!plan_ || (plan_->is_valid && source_->gplan == plan_.get()));
}

bool PreparedQuery::revalidate() {
  return guarded([&] {
    if (!is_current() || (moment_ && *moment_ != this_moment())) return false;
    lock_all(source_->relationOids);
    if (plan_) lock_all(plan_dependencies_.relations);
    // Taking a lock brings the news of whoever held it before.
    return is_current();
  });
}

bool PreparedQuery::ran_as_described() {
  if (!plan_ || source_->gplan != plan_.get()) return false;
  const Scratch scratch;
  const InContext in_scratch(scratch);
  return guarded([&] {
    if (planning_settings() != settings_) return false;
    if (catalog_changes() == parsed_at_) return true;
    // Most changes are to other objects. The relations are locked.
    const QueryDependencies now = query_dependencies(query());
    return now.tree == dependencies_.tree && now.definitions == dependencies_.definitions;
  });
}

size_t PreparedQuery::bytes() const {
  return MemoryContextMemAllocated(context_.get(), true) +
         MemoryContextMemAllocated(source_->context, true) +
         (plan_ ? MemoryContextMemAllocated(plan_->context, true) : 0);
}

}  // namespace pgp::pg
