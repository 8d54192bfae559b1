#include "pg/query/outer_with.h"

#include "pg/query/query_parser.h"
#include "pg/query/subtransaction.h"
#include "pg/query/written_names.h"
#include "pg/types/array_view.h"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
}

namespace pgp::pg {
namespace {

// A call, and the name of a WITH query that may be around it.
struct CallSearch {
  const FuncExpr& call;
  const char* with;
};

// Whether an analyzed tree has the call where that WITH query cannot be named. The planner works on
// copies, so a call is known by its place in the text; those of stored trees have none.
bool has_call(Node* node, void* argument) {
  if (node == nullptr) return false;
  const auto& [call, with] = *static_cast<const CallSearch*>(argument);
  if (IsA(node, Query)) {
    Query* query = castNode(Query, node);
    for (int i = 0; i < list_length(query->cteList); ++i) {
      if (strcmp(list_nth_node(CommonTableExpr, query->cteList, i)->ctename, with) == 0) {
        return false;
      }
    }
    return query_tree_walker(query, as_walker(has_call), argument, 0);
  }
  return (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid == call.funcid &&
          castNode(FuncExpr, node)->location == call.location) ||
         expression_tree_walker(node, as_walker(has_call), argument);
}

bool is_in_view(const List* range_table, CallSearch search) {
  bool found = false;
  for (int i = 0; !found && i < list_length(range_table); ++i) {
    const RangeTblEntry* entry = list_nth_node(RangeTblEntry, range_table, i);
    if (entry->relkind != RELKIND_VIEW) continue;
    Relation view = table_open(entry->relid, AccessShareLock);
    found = has_call(reinterpret_cast<Node*>(get_view_query(view)), &search);
    table_close(view, NoLock);
  }
  return found;
}

bool is_in_body(HeapTuple function, CallSearch search) {
  bool is_null = false;
  const Datum analyzed = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosqlbody, &is_null);
  if (!is_null) {
    return has_call(static_cast<Node*>(stringToNode(TextDatumGetCString(analyzed))), &search);
  }
  const Datum source = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &is_null);
  const auto is_call = [&](Node* node) {
    return IsA(node, FuncCall) && exprLocation(node) == search.call.location &&
           strcmp(strVal(llast(castNode(FuncCall, node)->funcname)),
                  get_func_name(search.call.funcid)) == 0;
  };
  return find_written(raw_parser(TextDatumGetCString(source), RAW_PARSE_DEFAULT), is_call,
                      search.with) != nullptr;
}

// The planner notes each function that it has inlined, but only by the hash of its OID.
bool is_in_inlined_function(const List* noted, CallSearch search) {
  if (noted == NIL) return false;
  Relation catalog = table_open(ProcedureRelationId, AccessShareLock);
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_proc_oid, BTGreaterEqualStrategyNumber, F_OIDGE,
              ObjectIdGetDatum(FirstNormalObjectId));
  SysScanDesc scan = systable_beginscan(catalog, ProcedureOidIndexId, true, nullptr, 1, &key);
  bool found = false;
  for (HeapTuple row = nullptr; !found && (row = systable_getnext(scan)) != nullptr;) {
    const auto& form = *reinterpret_cast<Form_pg_proc>(GETSTRUCT(row));
    if (form.prolang != SQLlanguageId || !form.proretset) continue;
    const uint32 hash = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(form.oid));
    for (int i = 0; !found && i < list_length(noted); ++i) {
      const PlanInvalItem* item = list_nth_node(PlanInvalItem, noted, i);
      found = item->cacheId == PROCOID && item->hashValue == hash && is_in_body(row, search);
    }
  }
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
  return found;
}

// The planner has merged views and functions in SQL with the statement that uses them, whose WITH
// queries do not reach into them.
bool is_written_elsewhere(const PlannerInfo* root, CallSearch search) {
  for (const PlannerInfo* level = root; level != nullptr; level = level->parent_root) {
    if (is_in_view(level->parse->rtable, search)) return true;
  }
  return is_in_inlined_function(root->glob->invalItems, search);
}

// A faulty text is left to the call, which may never run.
bool names(Datum table_expr, const char* table) {
  bool found = false;
  try_in_subtransaction(
      [&] { entry_point([&] { found = names_table(varlena_bytes(table_expr), table); }); });
  return found;
}

[[noreturn]] void refuse(const char* name) {
  constexpr const char* kHint =
      "A table expression cannot see a WITH query around its call. Move that query into the text, "
      "or make it a view or a temporary table instead.";
  const Oid table = RelnameGetRelid(name);
  if (table == InvalidOid) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation \"%s\" does not exist", name),
            errhint("%s", kHint));
  }
  const char* schema = get_namespace_name_or_temp(get_rel_namespace(table));
  ereport(
      ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
      errmsg("\"%s\" in a table expression names both a table and a WITH query", name),
      errhint("%s To read the table, write %s.", kHint, quote_qualified_identifier(schema, name)));
  pg_unreachable();
}

}  // namespace

void refuse_outer_with(const PlannerInfo* root, const FuncExpr& call, Datum table_expr) {
  guarded([&] {
    for (const PlannerInfo* level = root; level != nullptr; level = level->parent_root) {
      const Query* query = level->parse;
      for (int i = 0; query != nullptr && i < list_length(query->cteList); ++i) {
        const auto* with = list_nth_node(CommonTableExpr, query->cteList, i);
        // For a call inside a WITH query, plain SQL would not see that query or the later ones
        // either.
        CallSearch anywhere{call, ""};
        if (!query->hasRecursive && has_call(with->ctequery, &anywhere)) break;
        if (names(table_expr, with->ctename) &&
            !is_written_elsewhere(root, {call, with->ctename})) {
          refuse(with->ctename);
        }
      }
    }
  });
}

}  // namespace pgp::pg
