#include "pg/query/prepared_query.h"

#include <algorithm>
#include <exception>

#include "pg/base/scratch.h"
#include "pg/base/settings.h"
#include "pg/query/session_state.h"
#include "pg/query/statement.h"
#include "pg/types/array_view.h"

extern "C" {
#include "storage/lmgr.h"
#include "utils/plancache.h"
}

namespace pgp::pg {
namespace {

void lock_all(const List* relations) {
  for (const ListCell each : cells_of(relations)) LockRelationOid(each.oid_value, AccessShareLock);
}

template <class Tree>
Tree* copy_into(MemoryContext context, const Tree* tree) {
  const InContext in_context(context);
  return guarded([&] { return copy_of(tree); });
}

constexpr size_t kMostQueries = 128;
constexpr size_t kMostBytes = 8 * kMiB;
constexpr size_t kLargestQuery = kMostBytes / 4;

struct KeptQueries {
  void move_to(std::list<QueryLease::Entry>& taker, std::list<QueryLease::Entry>::iterator entry) {
    bytes -= entry->bytes;
    taker.splice(taker.end(), entries, entry);
  }

  void shrink(size_t most_queries) {
    while (entries.size() > most_queries || bytes > kMostBytes) {
      bytes -= entries.back().bytes;
      entries.pop_back();
    }
  }

  std::list<QueryLease::Entry> entries;  // most recently used first
  size_t bytes = 0;
};

// Never destroyed: at exit, PostgreSQL may be in no state to free a plan.
KeptQueries& kept() {
  static auto* const instance = new KeptQueries;
  return *instance;
}

Digest name_of(const QueryText& written, const Digest& settings) {
  const std::string_view parameters = written.parameters ? varlena_bytes(*written.parameters) : "";
  return guarded([&] {
    Hasher hasher;
    hasher.add(settings);
    hasher.add(written.order);
    hasher.add_text(written.text);
    hasher.add_text(parameters);
    return hasher.digest();
  });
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
  // The dependencies are taken before the planner reads the same definitions, so that
  // ran_as_described() sees any change.
  dependencies_ = guarded([&] { return query_dependencies(query()); });
  dependencies_.stable_expressions = copy_into(context_.get(), dependencies_.stable_expressions);
  dependencies_.hoisted_expressions = copy_into(context_.get(), dependencies_.hoisted_expressions);
  if (dependencies_.has_fleeting_constants) moment_ = guarded(this_moment);
}

const char* PreparedQuery::source() const { return source_->query_string; }
Query* PreparedQuery::query() const { return linitial_node(Query, source_->query_list); }

void PreparedQuery::add_dependencies_to(PlannerGlobal& statement) const {
  statement.relationOids = list_concat(statement.relationOids, source_->relationOids);
  statement.invalItems = list_concat(statement.invalItems, copy_of(source_->invalItems));
  statement.dependsOnRole |= source_->dependsOnRLS;
}

// A volatile function may change what a stable one gives.
const List* PreparedQuery::hoisted() const {
  return dependencies_.is_volatile ? NIL : dependencies_.hoisted_expressions;
}

const StableValues& PreparedQuery::values() {
  // A plan with fleeting constants is not used beyond this moment.
  if (!values_) values_.emplace(hoisted(), context_.get(), dependencies_.has_fleeting_constants);
  return *values_;
}

Planning PreparedQuery::planning() { return {source(), hoisted(), values().parameters()}; }

std::optional<double> PreparedQuery::guess_rows() {
  const auto rows_of = [](const PlannedStmt* plan) {
    return guarded([&] { return may_read(*plan); }) ? std::optional(plan->planTree->plan_rows)
                                                    : std::nullopt;
  };
  if (plan_ || dependencies_.hoisted_expressions == NIL) return rows_of(plan());
  const Scratch scratch;
  const InContext in_scratch(scratch);
  const Planning without_values(source(), dependencies_.hoisted_expressions,
                                guarded([] { return makeParamList(0); }));
  return rows_of(guarded([&] { return plan_query(copy_into(scratch, query()), source(), 0); }));
}

PlannedStmt* PreparedQuery::plan() {
  if (plan_) return linitial_node(PlannedStmt, plan_->stmt_list);
  const Scratch scratch;
  const InContext in_scratch(scratch);
  std::unique_ptr<CachedPlan, Release> made;
  {
    const Planning steered = planning();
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
  // This test is stricter than SPI's, which overlooks a new table or function that hides the one in
  // the plan.
  return catalog_changes() == parsed_at_ && source_->is_valid &&
         (!plan_ || (plan_->is_valid && source_->gplan == plan_.get()));
}

bool PreparedQuery::revalidate() {
  return guarded([&] {
    if (!is_current() || (moment_ && *moment_ != this_moment())) return false;
    lock_all(source_->relationOids);
    if (plan_) lock_all(plan_dependencies_.relations);
    // Taking the locks has processed the invalidations of whoever held them before.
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
    // Most changes of the catalogs are to other objects, so the dependencies are compared. The
    // relations are locked.
    const QueryDependencies now = query_dependencies(query());
    return now.tree == dependencies_.tree && now.definitions == dependencies_.definitions;
  });
}

size_t PreparedQuery::bytes() const {
  return MemoryContextMemAllocated(context_.get(), true) +
         MemoryContextMemAllocated(source_->context, true) +
         (plan_ ? MemoryContextMemAllocated(plan_->context, true) : 0);
}

QueryLease::QueryLease(const QueryText& written) {
  if (cache_size_setting() == 0) forget_kept_queries();
  const Digest settings = guarded(planning_settings);
  const Digest name = name_of(written, settings);
  const auto found = std::ranges::find(kept().entries, name, &Entry::name);
  if (found != kept().entries.end()) {
    kept().move_to(held_, found);
    if ((*this)->revalidate()) return;
    held_.clear();
  }
  held_.push_back({name, std::make_unique<PreparedQuery>(written, settings)});
  // The plan will be about as large again.
  if (const size_t bytes = (*this)->bytes(); budget_ && bytes > kLargestQuery) {
    budget_->charge(2 * bytes);
    charged_ = 2 * bytes;
  }
}

QueryLease::~QueryLease() {
  if (charged_ > 0) budget_->refund(charged_);
  Entry& entry = held_.front();
  entry.query->end_call();
  entry.bytes = entry.query->bytes();
  if (cache_size_setting() == 0 || entry.bytes > kLargestQuery || std::uncaught_exceptions() > 0) {
    return;
  }
  kept().bytes += entry.bytes;
  kept().entries.splice(kept().entries.begin(), held_);
  kept().shrink(kMostQueries);
}

void forget_kept_queries() { kept().shrink(0); }

}  // namespace pgp::pg
