#include "pg/query/written_names.h"

#include <cstring>

#include "pg/query/query_parser.h"
#include "pg/query/subtransaction.h"
#include "pg/types/array_view.h"

extern "C" {
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "mb/pg_wchar.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/pquery.h"
}

namespace pgp::pg {
namespace {

struct Search {
  FunctionRef<bool(Node*)> is_sought;
  const char* outside_with;
  Node* found = nullptr;
};

bool search_below(Node* node, void* argument) {
  if (node == nullptr) return false;
  auto& search = *static_cast<Search*>(argument);
  if (search.is_sought(node)) {
    search.found = node;
    return true;
  }
  const WithClause* with = IsA(node, SelectStmt) ? castNode(SelectStmt, node)->withClause : nullptr;
  for (int i = 0; with != nullptr && i < list_length(with->ctes); ++i) {
    const char* name = list_nth_node(CommonTableExpr, with->ctes, i)->ctename;
    if (std::strcmp(name, search.outside_with) != 0) continue;
    // Only this WITH query and the earlier ones cannot name it.
    List* earlier = with->recursive ? NIL : list_truncate(list_copy(with->ctes), i + 1);
    return search_below(as_node(earlier), argument);
  }
  return raw_expression_tree_walker(node, as_walker(search_below), argument);
}

void hint_at_table(const RangeVar& table) {
  if (const List* schemas = schemas_with(table.relname); schemas != NIL) {
    const auto* schema = static_cast<const char*>(linitial(schemas));
    const char* name = quote_identifier(table.relname);
    errhint("The schema %s has a table of that name. Write %s.%s in the table expression.", schema,
            schema, name);
  } else if (DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0) {
    errhint(
        "No schema has a table of that name. If it is a trigger's transition table, pass its rows "
        "as (SELECT table_of(t) FROM ... t).");
  } else {
    errhint(
        "No schema has a table of that name. It may have been dropped or renamed. Correct the "
        "name, or create the table.");
  }
}

// Whether the client's statement has a table with this alias, or with a column of this name.
bool is_named_around(const char* name, bool is_alias) {
  const List* statements = ActivePortal != nullptr ? ActivePortal->stmts : NIL;
  for (const PlannedStmt* statement : members_of<PlannedStmt>(statements)) {
    for (const RangeTblEntry* table : members_of<RangeTblEntry>(statement->rtable)) {
      const Alias* names = table->eref;
      if (names == nullptr) continue;
      if (is_alias ? std::strcmp(names->aliasname, name) == 0
                   : list_member(names->colnames, makeString(const_cast<char*>(name)))) {
        return true;
      }
    }
  }
  return false;
}

// Functions and DO blocks add to an error's context.
bool is_called_by_function(const ErrorContextCallback& own) {
  ErrorContextCallback* const all = std::exchange(error_context_stack, own.previous);
  const bool has_context = GetErrorContextStack() != nullptr;
  error_context_stack = all;
  return has_context;
}

// A name that is nothing around the call is misspelt, as PostgreSQL's own message suggests.
void hint_at_column(const ColumnRef& column, const ErrorContextCallback& own) {
  constexpr const char* kRemedy =
      "Write $1 for it, and pass its value as in params => ARRAY[%s::text].";
  const char* remedy = psprintf(kRemedy, NameListToQuotedString(column.fields));
  if (is_named_around(strVal(linitial(column.fields)), list_length(column.fields) > 1)) {
    errhint("A table expression cannot see the columns around its call. %s", remedy);
  } else if (is_called_by_function(own)) {
    errhint("Check the spelling. If it is a variable, the table expression cannot see it. %s",
            remedy);
  }
}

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
    for (const CommonTableExpr* own : members_of<CommonTableExpr>(query->cteList)) {
      if (strcmp(own->ctename, with) == 0) return false;
    }
    return query_tree_walker(query, as_walker(has_call), argument, 0);
  }
  return (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcid == call.funcid &&
          castNode(FuncExpr, node)->location == call.location) ||
         expression_tree_walker(node, as_walker(has_call), argument);
}

bool is_in_view(const List* range_table, CallSearch search) {
  bool found = false;
  for (const RangeTblEntry* entry : members_of<RangeTblEntry>(range_table)) {
    if (found || entry->relkind != RELKIND_VIEW) continue;
    Relation view = table_open(entry->relid, AccessShareLock);
    found = has_call(as_node(get_view_query(view)), &search);
    table_close(view, NoLock);
  }
  return found;
}

bool is_in_body(HeapTuple function, CallSearch search) {
  if (const char* tree = text_field(PROCOID, function, Anum_pg_proc_prosqlbody); *tree != 0) {
    return has_call(static_cast<Node*>(stringToNode(tree)), &search);
  }
  const char* source = text_field(PROCOID, function, Anum_pg_proc_prosrc);
  const auto is_call = [&](Node* node) {
    return IsA(node, FuncCall) && exprLocation(node) == search.call.location &&
           strcmp(strVal(llast(castNode(FuncCall, node)->funcname)),
                  get_func_name(search.call.funcid)) == 0;
  };
  return find_written(raw_parser(source, RAW_PARSE_DEFAULT), is_call, search.with) != nullptr;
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
    const auto& form = fields_in<FormData_pg_proc>(row);
    if (form.prolang != SQLlanguageId || !form.proretset) continue;
    const uint32 hash = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(form.oid));
    const auto is_noted = [&](auto* item) {
      return item->cacheId == PROCOID && item->hashValue == hash;
    };
    found =
        std::ranges::any_of(members_of<PlanInvalItem>(noted), is_noted) && is_in_body(row, search);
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
      "A table expression cannot see a WITH query around its call. Pass that query's rows as "
      "(SELECT table_of(t) FROM ... t) instead.";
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

List* schemas_with(const char* table) {
  Relation catalog = table_open(RelationRelationId, AccessShareLock);
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_class_relname, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum(table));
  SysScanDesc scan = systable_beginscan(catalog, ClassNameNspIndexId, true, nullptr, 1, &key);
  List* schemas = NIL;
  while (HeapTuple row = systable_getnext(scan)) {
    const auto& form = fields_in<FormData_pg_class>(row);
    if (std::strchr("rpvmf", form.relkind) == nullptr || isOtherTempNamespace(form.relnamespace)) {
      continue;
    }
    const char* schema = quote_identifier(get_namespace_name_or_temp(form.relnamespace));
    schemas = lappend(schemas, const_cast<char*>(schema));
  }
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
  return schemas;
}

Node* find_written(const List* statements, FunctionRef<bool(Node*)> is_sought,
                   const char* outside_with) {
  Search search{is_sought, outside_with};
  for (const RawStmt* written : members_of<RawStmt>(statements)) {
    if (IsA(written->stmt, SelectStmt) && search_below(written->stmt, &search)) break;
  }
  return search.found;
}

void hint_at_missing_name(const char* source, const ErrorContextCallback& own) {
  const int code = geterrcode();
  if (code != ERRCODE_UNDEFINED_TABLE && code != ERRCODE_UNDEFINED_COLUMN) return;
  MemoryContext outer = MemoryContextSwitchTo(CurTransactionContext);
  const ErrorData* error = CopyErrorData();
  if (error->hint == nullptr && error->detail == nullptr && error->internalpos > 0 &&
      error->internalquery != nullptr && std::strcmp(error->internalquery, source) == 0) {
    const int place =
        pg_mbcharcliplen(source, static_cast<int>(std::strlen(source)), error->internalpos - 1);
    Node* name = find_written(raw_parser(source, RAW_PARSE_DEFAULT), [&](Node* node) {
      return (IsA(node, RangeVar) || IsA(node, ColumnRef)) && exprLocation(node) == place;
    });
    if (name != nullptr && IsA(name, RangeVar)) {
      hint_at_table(*castNode(RangeVar, name));
    } else if (name != nullptr) {
      const ColumnRef& column = *castNode(ColumnRef, name);
      // In t.x, only an unknown t can be something around the call.
      const bool lacks_first = list_length(column.fields) == 1 || code == ERRCODE_UNDEFINED_TABLE;
      if (lacks_first && IsA(llast(column.fields), String)) hint_at_column(column, own);
    }
  }
  MemoryContextSwitchTo(outer);
}

void refuse_outer_with(const PlannerInfo* root, const FuncExpr& call, Datum table_expr) {
  guarded([&] {
    for (const PlannerInfo* level = root; level != nullptr; level = level->parent_root) {
      const Query* query = level->parse;
      for (auto* with : members_of<CommonTableExpr>(query != nullptr ? query->cteList : NIL)) {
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
