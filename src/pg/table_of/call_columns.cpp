#include "pg/table_of/call_columns.h"

#include "pg/query/scanner.h"

extern "C" {
#include "catalog/pg_aggregate.h"
#include "catalog/pg_collation.h"
#include "parser/parse_relation.h"
#include "parser/parse_target.h"
#include "parser/parser.h"
#include "parser/parsetree.h"
}

namespace pgp::pg {
namespace {

// A note is the text of a list of TargetEntry nodes, one for each column. An Aggref holds its note
// as the name of its first argument. A WindowFunc, whose arguments have no names, gets one more
// argument, of a type that no user can write.
constexpr Oid kNoteType = PG_NODE_TREEOID;

bool is_table_of(Oid function) {
  HeapTuple row = function >= FirstNormalObjectId ? catalog_row(AGGFNOID, function) : nullptr;
  if (row != nullptr) row = catalog_row(PROCOID, fields_in<FormData_pg_aggregate>(row).aggtransfn);
  return row != nullptr && strcmp(symbol_of(row), "pgp_table_of_add") == 0;
}

const char* note_in(const Aggref& call) { return linitial_node(TargetEntry, call.args)->resname; }

const char* note_in(const WindowFunc& call) {
  const auto* last = static_cast<Const*>(llast(call.args));
  const bool is_note = IsA(last, Const) && last->consttype == kNoteType && !last->constisnull;
  return is_note ? TextDatumGetCString(last->constvalue) : nullptr;
}

List* arguments_of(const Aggref& call) {
  List* arguments = NIL;
  for (const TargetEntry* each : members_of<TargetEntry>(call.args)) {
    if (!each->resjunk) arguments = lappend(arguments, each->expr);
  }
  return arguments;
}

// Once the planner has merged a subquery into `query`, a column may be one that was renamed there.
bool has_merged_subquery(const Query& query) {
  return std::ranges::any_of(members_of<RangeTblEntry>(query.rtable), [](const auto* entry) {
    return entry->rtekind == RTE_SUBQUERY && entry->subquery == nullptr;
  });
}

// The name of the column that `argument` is or casts. Null for any other expression.
char* name_of(Node* argument, const Query* query) {
  for (;;) {
    const bool is_cast =
        IsA(argument, FuncExpr) && castNode(FuncExpr, argument)->funcformat == COERCE_EXPLICIT_CAST;
    Node* inner = is_cast                      ? members_of(castNode(FuncExpr, argument)->args)[0]
                  : IsA(argument, RelabelType) ? as_node(castNode(RelabelType, argument)->arg)
                  : IsA(argument, CoerceViaIO) ? as_node(castNode(CoerceViaIO, argument)->arg)
                  : IsA(argument, CollateExpr) ? as_node(castNode(CollateExpr, argument)->arg)
                                               : nullptr;
    if (inner == nullptr) break;
    argument = inner;
  }
  if (query == nullptr || !IsA(argument, Var) || has_merged_subquery(*query)) return nullptr;
  const Var& column = *castNode(Var, argument);
  if (column.varlevelsup > 0 || column.varattnosyn <= 0) return nullptr;
  return get_rte_attribute_name(rt_fetch(column.varnosyn, query->rtable), column.varattnosyn);
}

// Null for a record with unknown fields. `query` is null once planning is over.
char* note_for(List* arguments, const Query* query) {
  List* names = NIL;
  if (Node* row = members_of(arguments)[0];
      list_length(arguments) == 1 && exprType(row) == RECORDOID) {
    if (IsA(row, RowExpr)) {
      names = castNode(RowExpr, row)->colnames;
      arguments = castNode(RowExpr, row)->args;
    } else if (const Var* whole = reinterpret_cast<Var*>(row); query != nullptr && IsA(row, Var) &&
                                                               whole->varattno == 0 &&
                                                               whole->varlevelsup == 0) {
      expandRTE(rt_fetch(whole->varno, query->rtable), whole->varno, 0,
#if PG_VERSION_NUM >= 180000
                VAR_RETURNING_DEFAULT,
#endif
                -1, false, &names, &arguments);
    } else {
      return nullptr;
    }
  }
  List* columns = NIL;
  for (Node* argument : members_of(arguments)) {
    const int index = list_length(columns);
    char* name = names != NIL ? strVal(list_nth(names, index)) : name_of(argument, query);
    Const* type = makeNullConst(exprType(argument), -1, exprCollation(argument));
    columns = lappend(columns, makeTargetEntry(&type->xpr, 0, name, false));
  }
  return nodeToString(columns);
}

bool note_below(Node* node, void* query) {
  if (node == nullptr) return false;
  if (IsA(node, Query))
    return query_tree_walker(castNode(Query, node), as_walker(note_below), node, 0);
  if (IsA(node, Aggref)) {
    Aggref& call = *castNode(Aggref, node);
    if (call.agglevelsup == 0 && is_table_of(call.aggfnoid) && note_in(call) == nullptr) {
      linitial_node(TargetEntry, call.args)->resname =
          note_for(arguments_of(call), static_cast<Query*>(query));
    }
  } else if (IsA(node, WindowFunc)) {
    WindowFunc& call = *castNode(WindowFunc, node);
    const bool lacks_note = is_table_of(call.winfnoid) && note_in(call) == nullptr;
    const char* note = lacks_note ? note_for(call.args, static_cast<Query*>(query)) : nullptr;
    if (note != nullptr && list_length(call.args) < FUNC_MAX_ARGS - 1) {
      call.args = lappend(call.args, makeConst(kNoteType, -1, InvalidOid, -1,
                                               CStringGetTextDatum(note), false, false));
    }
  }
  return expression_tree_walker(node, as_walker(note_below), query);
}

// The last step of a parallel aggregate has, as its argument, a column of the first step.
const Aggref* first_step_of(const Aggref* call, const Plan* plan) {
  if (!DO_AGGSPLIT_COMBINE(call->aggsplit)) return call;
  const Expr* result = linitial_node(TargetEntry, call->args)->expr;
  while (IsA(result, Var) && plan != nullptr) {
    const List* parts = IsA(plan, Append) ? reinterpret_cast<const Append*>(plan)->appendplans
                        : IsA(plan, MergeAppend)
                            ? reinterpret_cast<const MergeAppend*>(plan)->mergeplans
                            : NIL;
    plan = parts != NIL ? members_of<Plan>(parts)[0] : plan->lefttree;
    const AttrNumber column = reinterpret_cast<const Var*>(result)->varattno;
    if (plan != nullptr) result = get_tle_by_resno(plan->targetlist, column)->expr;
  }
  if (!IsA(result, Aggref)) elog(ERROR, "table_of cannot find its first step in the plan");
  return reinterpret_cast<const Aggref*>(result);
}

// The executor does not say which of a window's functions it is running.
const WindowFunc* window_call_of(FunctionCallInfo fcinfo) {
  const WindowFunc* found = nullptr;
  const List* calls = castNode(WindowAggState, fcinfo->context)->funcs;
  for (const WindowFuncExprState* each : members_of<WindowFuncExprState>(calls)) {
    const WindowFunc& call = *each->wfunc;
    bool fits = is_table_of(call.winfnoid) && call.inputcollid == fcinfo->fncollation &&
                list_length(call.args) == fcinfo->nargs - 1;
    for (int i = 1; fits && i < fcinfo->nargs; ++i) {
      fits = exprType(members_of(call.args)[i - 1]) == get_fn_expr_argtype(fcinfo->flinfo, i);
    }
    // A final function gets NULLs, but then only has to describe an empty table.
    const NullableDatum last = fcinfo->args[fcinfo->nargs - 1];
    const char* note = fits ? note_in(call) : nullptr;
    if (note != nullptr && !last.isnull) fits = strcmp(note, TextDatumGetCString(last.value)) == 0;
    if (!fits) continue;
    if (found != nullptr && note == nullptr && !equal(found->args, call.args)) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("two calls of table_of over one window have arguments of the same types"),
              errhint("Pass each a row, as in table_of(t), or put them in two subqueries."));
    }
    found = &call;
  }
  if (found == nullptr) elog(ERROR, "table_of cannot find its call in the plan");
  return found;
}

// The arguments as `source` has them, if a call of table_of begins at `location`.
List* written_arguments(const char* source, int location) {
  if (source == nullptr || location < 0 || static_cast<size_t>(location) >= strlen(source))
    return NIL;
  const char* call = source + location;
  const std::string_view name(call, strcspn(call, "("));
  if (name.size() > 3 * NAMEDATALEN ||
      strcasestr(pnstrdup(call, name.size()), "table_of") == nullptr ||
      name.find_first_of("'$") != std::string_view::npos) {
    return NIL;
  }
  core_yy_extra_type state;
  core_yyscan_t scanner = start_scanner(call, state);
  core_YYSTYPE value;
  int end = 0;
  for (int depth = 0, token = -1; token != 0 && (token != ')' || --depth > 0);) {
    token = core_yylex(&value, &end, scanner);
    depth += token == '(' ? 1 : 0;
  }
  scanner_finish(scanner);
  const List* parsed = raw_parser(psprintf("SELECT %.*s", end + 1, call), RAW_PARSE_DEFAULT);
  const List* targets = castNode(SelectStmt, linitial_node(RawStmt, parsed)->stmt)->targetList;
  Node* written = linitial_node(ResTarget, targets)->val;
  return IsA(written, FuncCall) ? castNode(FuncCall, written)->args : NIL;
}

// A literal without a type is text, as it is in a query's select list.
Column column_of(const char* name, Oid type, Oid collation) {
  return {name, type == UNKNOWNOID ? ValueType::of(TEXTOID, DEFAULT_COLLATION_OID)
                                   : ValueType::of(type, collation)};
}

}  // namespace

void note_call_columns(PlannerInfo* root, Node* tree) {
  if (root == nullptr || root->parse == nullptr) return;
  note_below(tree, root->parse);
  note_below(as_node(root->parse), nullptr);
  // A sort key holds a copy of its expression, which must stay equal.
  for (const EquivalenceClass* equals : members_of<EquivalenceClass>(root->eq_classes)) {
    for (const auto* member : members_of<EquivalenceMember>(equals->ec_members)) {
      note_below(as_node(member->em_expr), root->parse);
    }
  }
}

std::vector<Column> columns_of(TupleDesc row) {
  std::vector<Column> columns;
  for (int i = 0; i < row->natts; ++i) {
    const auto& field = *TupleDescAttr(row, i);
    if (field.attisdropped) continue;
    columns.push_back(column_of(NameStr(field.attname), field.atttypid, field.attcollation));
  }
  return columns;
}

CallColumns CallColumns::of(FunctionCallInfo fcinfo) {
  List* arguments = NIL;
  const List* noted = NIL;
  const List* written = NIL;
  bool has_note = false;
  guarded([&] {
    if (AggCheckCallContext(fcinfo, nullptr) == 0) elog(ERROR, "table_of is an aggregate");
    const auto* node = reinterpret_cast<const PlanState*>(fcinfo->context);
    const char* note = nullptr;
    int location = -1;
    if (const Aggref* last_step = AggGetAggref(fcinfo)) {
      const Aggref& call = *first_step_of(last_step, node->plan);
      if (call.aggvariadic) {
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("table_of takes no VARIADIC array"), errhint("Leave VARIADIC out."));
      }
      arguments = arguments_of(call);
      note = note_in(call);
      location = call.location;
    } else {
      const WindowFunc& call = *window_call_of(fcinfo);
      note = note_in(call);
      arguments = list_truncate(list_copy(call.args), fcinfo->nargs - (note != nullptr ? 2 : 1));
      location = call.location;
    }
    if (note == nullptr) note = note_for(arguments, nullptr);
    has_note = note != nullptr;
    if (has_note) noted = static_cast<List*>(stringToNode(note));
    written = written_arguments(node->state->es_sourceText, location);
  });
  const Oid first = guarded([&] { return getBaseType(exprType(members_of(arguments)[0])); });
  CallColumns found{list_length(arguments), false, std::nullopt};
  found.is_row = found.arguments == 1 && guarded([&] { return type_is_rowtype(first); });
  if (found.is_row && first != RECORDOID) {
    found.columns = columns_of(guarded([&] { return lookup_rowtype_tupdesc_copy(first, -1); }));
  } else if (has_note) {
    const bool is_written = !found.is_row && list_length(written) == found.arguments;
    std::vector<Column>& columns = found.columns.emplace();
    for (const TargetEntry* column : members_of<TargetEntry>(noted)) {
      const char* name = column->resname;
      if (name == nullptr)
        name = FigureColname(is_written ? members_of(written)[columns.size()] : nullptr);
      const Const& type = *castNode(Const, column->expr);
      columns.push_back(column_of(name, type.consttype, type.constcollid));
    }
  }
  return found;
}

}  // namespace pgp::pg
