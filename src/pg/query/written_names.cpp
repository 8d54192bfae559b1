#include "pg/query/written_names.h"

#include <cstring>

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "tcop/pquery.h"
#include "utils/fmgroids.h"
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
    if (std::strcmp(list_nth_node(CommonTableExpr, with->ctes, i)->ctename, search.outside_with)) {
      continue;
    }
    // Only this WITH query and the earlier ones cannot name it.
    List* earlier = with->recursive ? NIL : list_truncate(list_copy(with->ctes), i + 1);
    return search_below(reinterpret_cast<Node*>(earlier), argument);
  }
  return raw_expression_tree_walker(node, as_walker(search_below), argument);
}

// The schemas that have a table or view of this name, as SQL writes them.
List* schemas_with(const char* table) {
  Relation catalog = table_open(RelationRelationId, AccessShareLock);
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_class_relname, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum(table));
  SysScanDesc scan = systable_beginscan(catalog, ClassNameNspIndexId, true, nullptr, 1, &key);
  List* schemas = NIL;
  while (HeapTuple row = systable_getnext(scan)) {
    const auto& form = *reinterpret_cast<Form_pg_class>(GETSTRUCT(row));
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

void hint_at_table(const RangeVar& table) {
  if (const List* schemas = schemas_with(table.relname); schemas != NIL) {
    const auto* schema = static_cast<const char*>(linitial(schemas));
    const char* name = quote_identifier(table.relname);
    errhint("The schema %s has a table of that name. Write %s.%s in the table expression.", schema,
            schema, name);
  } else if (DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0) {
    errhint(
        "No schema has a table of that name. If it is a trigger's transition table, copy its rows "
        "to a temporary table, and name that.");
  } else {
    errhint(
        "No schema has a table of that name. A table expression does not keep its tables from "
        "being dropped or renamed. Correct the name, or create the table.");
  }
}

// Whether the client's statement has a table with this alias, or with a column of this name.
bool is_named_around(const char* name, bool is_alias) {
  const List* statements = ActivePortal != nullptr ? ActivePortal->stmts : NIL;
  for (int i = 0; i < list_length(statements); ++i) {
    const List* tables = list_nth_node(PlannedStmt, statements, i)->rtable;
    for (int j = 0; j < list_length(tables); ++j) {
      const Alias* names = list_nth_node(RangeTblEntry, tables, j)->eref;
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

}  // namespace

Node* find_written(const List* statements, FunctionRef<bool(Node*)> is_sought,
                   const char* outside_with) {
  Search search{is_sought, outside_with};
  for (int i = 0; i < list_length(statements) && search.found == nullptr; ++i) {
    Node* statement = list_nth_node(RawStmt, statements, i)->stmt;
    if (IsA(statement, SelectStmt)) search_below(statement, &search);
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

}  // namespace pgp::pg
