// What the rows of a query depend on. Whatever is not on an allowlist makes the query unknown. Call
// these inside guarded(); their lists lie in the current memory context.
#pragma once

#include "pg/base/api.h"
#include "pg/query/digest.h"

namespace pgp::pg {

struct QueryDependencies {
  // Running the query twice may repeat effects or give other rows.
  bool is_volatile = false;
  // The query's rows depend on nothing but its tables' rows and the fields below.
  bool is_known = false;
  bool follows_format_settings = false;
  // The largest expressions that are not known but hold no column, such as current_date. Nobody can
  // tell how often these run.
  List* stable_expressions = nullptr;
  // The stable expressions without a column that call a user's function. A call evaluates each
  // once, and the plan has a parameter in its place.
  List* hoisted_expressions = nullptr;
  // A literal, or a constant that the planner folds, may come out differently next time, though
  // catalogs and planning_settings() are the same.
  bool has_fleeting_constants = false;
  // The analyzed query, with the values of its parameters, its views and its policies.
  Digest tree{};
  // The functions and types that the query uses.
  Digest definitions{};
};

// `query` is analyzed and rewritten. The planner folds and inlines much of it away, so that the
// plan alone would not tell what its constants came from.
QueryDependencies query_dependencies(Query* query);

struct PlanDependencies {
  // The plan holds only known nodes, and reads only ordinary tables.
  bool is_known = false;
  bool reads_temporary_table = false;
  // Under another snapshot the planner would choose other partitions.
  bool follows_snapshot = false;
  // The tables and views, sorted by their OIDs. Partitions that were pruned are not among them.
  List* relations = nullptr;
  // The columns of those relations, and which of them inherits from which.
  Digest definitions{};
};

// The plan's relations must be locked.
PlanDependencies plan_dependencies(const PlannedStmt* plan, const QueryDependencies& query);

// Whether the planner has added nothing unknown to an expression of a known query.
bool is_known_in_plan(Node* expression, const QueryDependencies& query);

}  // namespace pgp::pg
