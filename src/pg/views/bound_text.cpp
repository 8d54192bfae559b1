#include "pg/views/bound_text.h"

#include "pg/query/allowlist.h"
#include "pg/query/query_parser.h"
#include "pg/query/scanner.h"
#include "pg/query/subtransaction.h"
#include "pg/query/written_names.h"

extern "C" {
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "parser/analyze.h"
#include "parser/parse_coerce.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "utils/guc.h"
#include "utils/ruleutils.h"
}

namespace pgp::pg {
namespace {

// Until the subtransaction ends.
void set_locally(const char* setting, const char* value) {
  set_config_option(setting, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

RawStmt* parse_one(const char* source) {
  return linitial_node(RawStmt, raw_parser(source, RAW_PARSE_DEFAULT));
}

Query* analyze(const char* source) {
  Oid* types = nullptr;
  int count = 0;
  return parse_analyze_varparams(parse_one(source), source, &types, &count, nullptr);
}

// Whether PostgreSQL would make a view over this query temporary.
bool uses_temporary_object(Query* query) {
#if PG_VERSION_NUM >= 190000
  ObjectAddress object;
  return query_uses_temp_object(query, &object);
#else
  return isQueryUsingTempRelation(query);
#endif
}

// The string at `location`, if it is a time such as 'today', which each call must read anew.
const char* moving_time_at(const char* source, int location) {
  core_yy_extra_type state;
  core_yyscan_t scanner = start_scanner(source + location, state);
  core_YYSTYPE value{};
  int offset = 0;
  core_yylex(&value, &offset, scanner);
  scanner_finish(scanner);
  for (const char* word : {"now", "today", "tomorrow", "yesterday"}) {
    if (value.str != nullptr && strcasestr(value.str, word) != nullptr) return value.str;
  }
  return nullptr;
}

// Makes an analyzed query print in a form that parses to the same.
Node* make_printable(Node* node, void* source) {
  if (node == nullptr) return nullptr;
  if (IsA(node, Query)) {
    Query* query = query_tree_mutator(castNode(Query, node), as_walker(make_printable), source, 0);
    // Columns are printed with this alias, which stays when the table is renamed.
    for (RangeTblEntry* entry : members_of<RangeTblEntry>(query->rtable)) {
      if (entry->rtekind == RTE_RELATION && entry->alias == nullptr) {
        entry->alias = makeAlias(entry->eref->aliasname, NIL);
      }
    }
    return as_node(query);
  }
  if (IsA(node, Param) && castNode(Param, node)->paramkind == PARAM_EXTERN) {
    return as_node(makeRelabelType(&castNode(Param, node)->xpr, exprType(node), -1,
                                   exprCollation(node), COERCE_EXPLICIT_CAST));
  }
  if (const Const* literal = reinterpret_cast<Const*>(node);
      IsA(node, Const) && !literal->constisnull && literal->location >= 0 &&
      input_follows_clock(literal->consttype)) {
    if (const char* time = moving_time_at(static_cast<char*>(source), literal->location)) {
      Const* words =
          makeConst(TEXTOID, -1, InvalidOid, -1, CStringGetTextDatum(time), false, false);
      return coerce_to_target_type(nullptr, as_node(words), TEXTOID, literal->consttype,
                                   literal->consttypmod, COERCION_EXPLICIT, COERCE_EXPLICIT_CAST,
                                   -1);
    }
  }
  return expression_tree_mutator(node, as_walker(make_printable), source);
}

// The query with all names qualified, and with constants that read the same under any settings.
const char* print(Query* query, const char* source) {
  set_locally("search_path", "");
  set_locally("DateStyle", "ISO");
  set_locally("IntervalStyle", "postgres");
  set_locally("extra_float_digits", "3");
  set_locally("standard_conforming_strings", "on");
  return pg_get_querydef(castNode(Query, make_printable(as_node(query), const_cast<char*>(source))),
                         false);
}

List* tables_in(const char* source) {
  List* tables = NIL;
  find_written(list_of(parse_one(source)), [&](Node* node) {
    if (IsA(node, RangeVar)) tables = lappend(tables, node);
    return false;
  });
  list_sort(tables, [](const ListCell* one, const ListCell* other) {
    return exprLocation(static_cast<Node*>(lfirst(one))) -
           exprLocation(static_cast<Node*>(lfirst(other)));
  });
  return tables;
}

// Analyzes the query with all lasting schemas in the search_path, in one order and in the opposite.
// Null if that makes a difference, or if several schemas have one of its tables.
Query* analyze_for_any_path(const char* source) {
  for (const RangeVar* table : members_of<RangeVar>(tables_in(source))) {
    if (table->schemaname == nullptr && list_length(schemas_with(table->relname)) > 1)
      return nullptr;
  }
  List* schemas = NIL;
  Relation catalog = table_open(NamespaceRelationId, AccessShareLock);
  SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, nullptr, 0, nullptr);
  while (HeapTuple row = systable_getnext(scan)) {
    const auto& schema = fields_in<FormData_pg_namespace>(row);
    if (!isAnyTempNamespace(schema.oid))
      schemas = lappend(schemas, pstrdup(NameStr(schema.nspname)));
  }
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
  std::array<Query*, 2> meanings{};
  for (Query*& meaning : meanings) {
    StringInfo path = makeStringInfo();
    for (const char* schema : members_of<char>(schemas))
      appendStringInfo(path, ",%s", quote_identifier(schema));
    set_locally("search_path", path->data + 1);
    meaning = analyze(source);
    std::ranges::reverse(members_of<char>(schemas));
  }
  return equal(meanings[0], meanings[1]) ? meanings[0] : nullptr;
}

void append_as_format(StringInfo format, std::string_view text) {
  for (const char letter : text)
    appendStringInfoString(format, letter == '%' ? "%%" : std::array{letter, '\0'}.data());
}

// SQL for a call of format() that puts the printed query together again.
const char* format_call_for(const char* printed, bool has_with) {
  // A regclass prints without its schema if the search_path finds it, but a WITH query of its name
  // would then hide it.
  constexpr const char* kQualified =
      ", (pg_identify_object('pg_class'::regclass, '%u'::regclass, 0)).identity";
  StringInfo format = makeStringInfo();
  StringInfo arguments = makeStringInfo();
  List* relations = NIL;
  const char* rest = printed + strspn(printed, " ");
  for (const RangeVar* table : members_of<RangeVar>(tables_in(printed))) {
    // Only WITH queries and the system's catalogs are printed without a schema.
    if (table->schemaname == nullptr) continue;
    const Oid relation = RangeVarGetRelid(table, NoLock, false);
    if (!list_member_oid(relations, relation)) {
      relations = lappend_oid(relations, relation);
      appendStringInfo(arguments, has_with ? kQualified : ", '%u'::regclass", relation);
    }
    const auto cells = cells_of(relations);
    const int number =
        1 + (std::ranges::find(cells, relation, &ListCell::oid_value) - cells.begin());
    append_as_format(format, {rest, printed + table->location});
    appendStringInfo(format, "%%%d$s", number);
    rest = printed + table->location +
           strlen(quote_qualified_identifier(table->schemaname, table->relname));
  }
  append_as_format(format, rest);
  if (list_length(relations) < FUNC_MAX_ARGS) {
    return psprintf("format(%s::text%s)", quote_literal_cstr(format->data), arguments->data);
  }
  return psprintf("format(%s::text, VARIADIC ARRAY[%s])", quote_literal_cstr(format->data),
                  arguments->data + 1);
}

bool has_with_query(Node* node, void* /*argument*/) {
  if (node == nullptr) return false;
  if (!IsA(node, Query)) return expression_tree_walker(node, as_walker(has_with_query), nullptr);
  return castNode(Query, node)->cteList != NIL ||
         query_tree_walker(castNode(Query, node), as_walker(has_with_query), nullptr, 0);
}

Node* bind_or_fail(const char* text, const BindingRules& rules) {
  const char* source = nullptr;
  bool is_shadowed = false;
  entry_point([&] {
    source = checked_source(text);
    for (Node* with : members_of(rules.outer_with)) is_shadowed |= names_table(text, strVal(with));
  });
  // A shadowed table stays an error of the call.
  if (is_shadowed) return nullptr;
  Query* query = rules.needs_certainty ? analyze_for_any_path(source) : analyze(source);
  if (query == nullptr || (!rules.allows_temporary && uses_temporary_object(query))) return nullptr;
  const bool has_with = rules.outer_with != NIL || has_with_query(as_node(query), nullptr);
  const char* printed = print(query, source);
  // A bare name goes on meaning all the columns that the table has at each call.
  if (strcmp(source, text) != 0) {
    const Oid table = linitial_node(RangeTblEntry, query->rtable)->relid;
    printed = quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(table)),
                                         get_rel_name(table));
    printed = psprintf("TABLE %s", printed);
  }
  const Query* call = analyze(psprintf("SELECT %s", format_call_for(printed, has_with)));
  return as_node(linitial_node(TargetEntry, call->targetList)->expr);
}

}  // namespace

Node* bind_text(const char* text, const BindingRules& rules) {
  Node* bound = nullptr;
  const int settings = NewGUCNestLevel();
  try_in_subtransaction([&] { bound = bind_or_fail(text, rules); });
  AtEOXact_GUC(false, settings);
  return bound;
}

}  // namespace pgp::pg
