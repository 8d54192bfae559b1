// Binds the constant table expressions of a view when the view is created, by event triggers, and
// those of stored views at an upgrade.
#include "pg/call/declaration.h"
#include "pg/table_of/table_value.h"
#include "pg/views/bound_text.h"

extern "C" {
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_rewrite.h"
#include "commands/event_trigger.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/inval.h"
}

namespace pgp::pg {
namespace {

struct Binder {
  static bool visit(Node* node, void* binder) {
    if (node == nullptr) return false;
    auto& self = *static_cast<Binder*>(binder);
    if (IsA(node, FuncExpr)) self.bind_call(*castNode(FuncExpr, node));
    if (!IsA(node, Query)) return expression_tree_walker(node, as_walker(visit), binder);
    // A WITH query can name the ones before it, and under RECURSIVE all of them.
    Query* query = castNode(Query, node);
    const List* outer = self.rules.outer_with;
    const auto show = [&](const CommonTableExpr* with) {
      self.rules.outer_with = lappend(list_copy(self.rules.outer_with), makeString(with->ctename));
    };
    if (query->hasRecursive)
      std::ranges::for_each(members_of<CommonTableExpr>(query->cteList), show);
    for (const CommonTableExpr* with : members_of<CommonTableExpr>(query->cteList)) {
      visit(with->ctequery, binder);
      show(with);
    }
    query_tree_walker(query, as_walker(visit), binder, QTW_IGNORE_CTE_SUBQUERIES);
    self.rules.outer_with = outer;
    return false;
  }

  void bind_call(FuncExpr& call) {
    const Declaration* function = nullptr;
    entry_point([&] { function = declaration_of(call.funcid); });
    for (int i = 0; function != nullptr && i < list_length(call.args); ++i) {
      Node** argument = &members_of(call.args)[i];
      size_t position = i;
      if (IsA(*argument, NamedArgExpr)) {
        position = castNode(NamedArgExpr, *argument)->argnumber;
        argument = reinterpret_cast<Node**>(&castNode(NamedArgExpr, *argument)->arg);
      }
      const char* text =
          function->arguments[position].is_read_here() ? text_of(*argument) : nullptr;
      Node* bound = text != nullptr && !is_table_value(text) ? bind_text(text, rules) : nullptr;
      if (bound != nullptr) added = lappend(added, *argument = bound);
    }
  }

  // A literal, or literals joined by ||. Null for any other expression.
  static const char* text_of(Node* node) {
    if (IsA(node, RelabelType)) return text_of(as_node(castNode(RelabelType, node)->arg));
    if (IsA(node, Const) && !castNode(Const, node)->constisnull) {
      return TextDatumGetCString(castNode(Const, node)->constvalue);
    }
    if (!IsA(node, OpExpr) || castNode(OpExpr, node)->opfuncid != F_TEXTCAT) return nullptr;
    const char* left = text_of(members_of(castNode(OpExpr, node)->args)[0]);
    const char* right = text_of(members_of(castNode(OpExpr, node)->args)[1]);
    return left != nullptr && right != nullptr ? psprintf("%s%s", left, right) : nullptr;
  }

  BindingRules rules;
  List* added = NIL;  // the expressions that have replaced texts
};

// No command replaces a materialized view's query, so this changes the catalog itself.
void bind_stored(Oid view, bool needs_certainty) {
  HeapTuple rule =
      SearchSysCacheCopy2(RULERELNAME, ObjectIdGetDatum(view), CStringGetDatum(ViewSelectRuleName));
  if (rule == nullptr) return;
  auto* action =
      static_cast<Node*>(stringToNode(text_field(RULERELNAME, rule, Anum_pg_rewrite_ev_action)));
  Binder binder{{get_rel_persistence(view) == RELPERSISTENCE_TEMP, needs_certainty}};
  Binder::visit(action, &binder);
  if (binder.added == NIL) return;

  Relation catalog = table_open(RewriteRelationId, RowExclusiveLock);
  int column = Anum_pg_rewrite_ev_action;
  Datum value = CStringGetTextDatum(nodeToString(action));
  bool is_null = false;
  HeapTuple changed =
      heap_modify_tuple_by_cols(rule, RelationGetDescr(catalog), 1, &column, &value, &is_null);
  CatalogTupleUpdate(catalog, &rule->t_self, changed);
  const ObjectAddress address{RewriteRelationId, fields_in<FormData_pg_rewrite>(rule).oid, 0};
  recordDependencyOnExpr(&address, as_node(binder.added), NIL, DEPENDENCY_NORMAL);
  table_close(catalog, RowExclusiveLock);
  CacheInvalidateRelcacheByRelid(view);
  CommandCounterIncrement();
}

// The first column of a query of the catalogs.
List* oids_from(const char* query) {
  MemoryContext outer = CurrentMemoryContext;
  SPI_connect();
  SPI_execute(query, false, 0);
  MemoryContextSwitchTo(outer);
  List* found = NIL;
  for (HeapTuple row : std::span(SPI_tuptable->vals, SPI_processed)) {
    bool is_null = false;
    found = lappend_oid(found,
                        DatumGetObjectId(SPI_getbinval(row, SPI_tuptable->tupdesc, 1, &is_null)));
  }
  SPI_finish();
  return found;
}

void bind_new_views(bool are_in_new_schema) {
  const char* query = R"(SELECT objid FROM pg_catalog.pg_event_trigger_ddl_commands()
                         WHERE command_tag OPERATOR(pg_catalog.=) 'CREATE VIEW')";
  for (const ListCell view : cells_of(oids_from(query))) {
    const int settings = NewGUCNestLevel();
    if (are_in_new_schema) {
      // CREATE SCHEMA has run its commands with the new schema first.
      const char* schema = quote_identifier(get_namespace_name(get_rel_namespace(view.oid_value)));
      const char* path =
          psprintf("%s%s%s", schema, *namespace_search_path != 0 ? "," : "", namespace_search_path);
      set_config_option("search_path", path, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                        false);
    }
    bind_stored(view.oid_value, false);
    AtEOXact_GUC(true, settings);
  }
}

}  // namespace

// A materialized view is bound before its command runs, since that fills it, from PostgreSQL 17 on
// under an empty search_path. A view's query is analyzed only by its command.
PGP_EXPORT(pgp_bind_views) {
  if (!CALLED_AS_EVENT_TRIGGER(fcinfo)) elog(ERROR, "pg_patterns_bind_views is an event trigger");
  Node* command = castNode(EventTriggerData, fcinfo->context)->parsetree;
  if (IsA(command, CreateTableAsStmt)) {
    // The trigger's own memory is reset before the command runs.
    MemoryContext outer = MemoryContextSwitchTo(GetMemoryChunkContext(command));
    Binder binder;
    Binder::visit(as_node(castNode(CreateTableAsStmt, command)->into->viewQuery), &binder);
    MemoryContextSwitchTo(outer);
  } else if (IsA(command, ViewStmt) || castNode(CreateSchemaStmt, command)->schemaElts != NIL) {
    bind_new_views(IsA(command, CreateSchemaStmt));
  }
  PG_RETURN_NULL();
}

// For the upgrade script. Reading a literal may run the owner's functions, so it has the owner's
// rights, and can leave no setting behind.
PGP_EXPORT(pgp_bind_stored_view) {
  const Oid view = PG_GETARG_OID(0);
  LockRelationOid(view, AccessExclusiveLock);
  HeapTuple row = catalog_row(RELOID, view);
  if (row == nullptr) PG_RETURN_VOID();
  Oid role = InvalidOid;
  int restrictions = 0;
  GetUserIdAndSecContext(&role, &restrictions);
  SetUserIdAndSecContext(fields_in<FormData_pg_class>(row).relowner,
                         restrictions | SECURITY_RESTRICTED_OPERATION);
  bind_stored(view, true);
  SetUserIdAndSecContext(role, restrictions);
  PG_RETURN_VOID();
}

}  // namespace pgp::pg
