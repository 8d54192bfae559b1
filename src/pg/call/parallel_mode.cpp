#include "pg/call/parallel_mode.h"

#include "pg/query/prepared_query.h"
#include "pg/query/subtransaction.h"
#include "pg/table_of/table_value.h"

extern "C" {
#include "optimizer/clauses.h"
}

namespace pgp::pg {
namespace {

// Parts of a statement may have been planned with workers before the veto. So the plan is marked,
// by an entry among its dependencies that names no catalog, and then run without parallel mode.
constexpr int kVetoMark = -0x706770;

ExecutorStart_hook_type next_start_hook = nullptr;

void start_executor(QueryDesc* statement, int flags) {
  PlannedStmt& plan = *statement->plannedstmt;
  if (plan.parallelModeNeeded) {
    plan.parallelModeNeeded =
        std::ranges::none_of(members_of<PlanInvalItem>(plan.invalItems),
                             [](auto* item) { return item->cacheId == kVetoMark; });
  }
  (next_start_hook != nullptr ? next_start_hook : standard_ExecutorStart)(statement, flags);
}

bool is_of_table_type(Node* argument) {
  while (IsA(argument, RelabelType)) argument = as_node(castNode(RelabelType, argument)->arg);
  HeapTuple row = catalog_row(TYPEOID, exprType(argument));
  return row != nullptr &&
         strcmp(NameStr(fields_in<FormData_pg_type>(row).typname), "pg_patterns_table") == 0;
}

// The cache's allowlist has only functions that neither write nor change settings, and stable
// expressions are evaluated in a subtransaction.
bool is_harmless(PlannerInfo* root, const QueryText& written) {
  const QueryLease query(written);
  const QueryDependencies& found = query->dependencies();
  return found.is_known && found.stable_expressions == NIL && found.hoisted_expressions == NIL &&
         guarded([&] {
           // The statement is planned again if a view or a function in the text changes.
           query->add_dependencies_to(*root->glob);
           return max_parallel_hazard(query->query()) != PROPARALLEL_UNSAFE;
         });
}

}  // namespace

bool allows_workers(PlannerInfo* root, Node* argument, std::optional<Datum> text,
                    std::optional<Datum> params) {
  if (!text) return guarded([&] { return is_of_table_type(argument); });
  if (is_table_value(varlena_bytes(*text))) return true;
  // A call that stands alone has nothing to gain, and is spared the look at its text.
  const Query& around = *root->parse;
  if (root->parent_root == nullptr && list_length(around.rtable) == 1 && !around.hasSubLinks)
    return false;
  bool allows = false;
  guarded([&] {
    try_in_subtransaction([&] {
      entry_point([&] { allows = is_harmless(root, {"", varlena_bytes(*text), params}); });
    });
  });
  return allows;
}

void veto_workers(PlannerInfo* root) {
  static bool has_hook = false;
  if (!std::exchange(has_hook, true))
    next_start_hook = std::exchange(ExecutorStart_hook, start_executor);
  root->glob->parallelModeOK = false;
  guarded([&] {
    PlanInvalItem* mark = makeNode(PlanInvalItem);
    mark->cacheId = kVetoMark;
    root->glob->invalItems = lappend(root->glob->invalItems, mark);
  });
}

}  // namespace pgp::pg
