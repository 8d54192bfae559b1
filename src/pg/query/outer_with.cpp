#include "pg/query/outer_with.h"

#include <set>

#include "pg/query/arguments.h"
#include "pg/query/attempt.h"
#include "pg/query/query_parser.h"
#include "pg/types/array_view.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
}

namespace pgp::pg {
namespace {

// The planner works on copies, so a call is known by its place in the statement's text.
bool holds_call(Node* node, void* call) {
  if (node == nullptr) return false;
  if (IsA(node, Query)) {
    return query_tree_walker(castNode(Query, node), as_walker(holds_call), call, 0);
  }
  const auto& sought = *static_cast<const FuncExpr*>(call);
  return (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid == sought.funcid &&
          castNode(FuncExpr, node)->location == sought.location) ||
         expression_tree_walker(node, as_walker(holds_call), call);
}

bool reads_table(Datum table_expr, const char* name) {
  bool reads = false;
  guarded([&] {
    if (RelnameGetRelid(name) == InvalidOid) return;
    attempt([&] { entry_point([&] { reads = names_table(varlena_bytes(table_expr), name); }); });
  });
  return reads;
}

// The planner may ask about one call several times.
bool is_news(const char* name) {
  static TimestampTz statement = 0;
  static std::set<std::string> names;
  const TimestampTz now = GetCurrentStatementStartTimestamp();
  if (std::exchange(statement, now) != now) names.clear();
  return names.insert(name).second;
}

}  // namespace

void warn_of_ignored_with(const PlannerInfo* root, const FuncExpr& call, Datum table_expr) {
  for (; root != nullptr; root = root->parent_root) {
    const Query* query = root->parse;
    for (int i = 0; query != nullptr && i < list_length(query->cteList); ++i) {
      const auto* with = list_nth_node(CommonTableExpr, query->cteList, i);
      // Inside a WITH query, plain SQL would not see it or the later ones either.
      const auto is_inside = [&] {
        return holds_call(with->ctequery, const_cast<FuncExpr*>(&call));
      };
      if (!query->hasRecursive && guarded(is_inside)) break;
      if (!reads_table(table_expr, with->ctename) || !is_news(with->ctename)) continue;
      report(
          {.is_warning = true,
           .message = concat("a table expression reads the table ", pg::quoted(with->ctename),
                             ", not the WITH query of that name around its call"),
           .hint = "Move the WITH query into the text, or make it a view or a temporary table."});
    }
  }
}

}  // namespace pgp::pg
