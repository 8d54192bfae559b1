#include <utility>

#include "pg/query/allowlist.h"
#include "pg/query/dependencies.h"
#include "pg/query/statement.h"
#include "pg/query/subtransaction.h"

extern "C" {
#include "catalog/pg_aggregate.h"
#include "executor/functions.h"
#include "parser/analyze.h"
#include "parser/parse_coerce.h"
}

namespace pgp::pg {
namespace {

enum class NodeKind {
  kUnknown,
  kStructure,  // holds expressions
  kOperation,  // follows its arguments, and any functions that it names
  kPerRow,     // has no value outside the query
  kStable,     // is not known, but can be evaluated
};

NodeKind kind_of(const Node* node) {
  switch (nodeTag(node)) {
    case T_List:
    case T_Query:
    case T_RangeTblEntry:
    case T_RangeTblFunction:
    case T_RangeTblRef:
    case T_CommonTableExpr:
    case T_FromExpr:
    case T_JoinExpr:
    case T_SetOperationStmt:
    case T_SortGroupClause:
    case T_TargetEntry:
    case T_WindowClause:
    case T_NamedArgExpr:
#if PG_VERSION_NUM >= 170000
    case T_WindowFuncRunCondition:
#endif
      return NodeKind::kStructure;
    case T_ArrayCoerceExpr:
    case T_ArrayExpr:
    case T_BoolExpr:
    case T_BooleanTest:
    case T_CaseExpr:
    case T_CoalesceExpr:
    case T_CoerceViaIO:
    case T_CollateExpr:
    case T_Const:
    case T_DistinctExpr:
    case T_FuncExpr:
    case T_MinMaxExpr:
    case T_NullIfExpr:
    case T_NullTest:
    case T_OpExpr:
    case T_RelabelType:
    case T_RowCompareExpr:
    case T_ScalarArrayOpExpr:
    case T_SubscriptingRef:
      return NodeKind::kOperation;
    case T_Aggref:
    case T_CaseTestExpr:
    case T_GroupingFunc:
    case T_Param:
    case T_SubLink:
    case T_SubPlan:
    case T_Var:
    case T_WindowFunc:
      return NodeKind::kPerRow;
    case T_CoerceToDomain:
    case T_SQLValueFunction:
      return NodeKind::kStable;
    default:
      return NodeKind::kUnknown;
  }
}

// The analyzed body of a function in SQL, if that is one query over no table.
Query* body_of(HeapTuple function, Node* call) {
  Node* body = nullptr;
  if (const char* tree = text_field(PROCOID, function, Anum_pg_proc_prosqlbody); *tree != 0) {
    body = static_cast<Node*>(stringToNode(tree));
    if (IsA(body, List)) {
      List* statements = linitial_node(List, castNode(List, body));
      body = list_length(statements) == 1 ? static_cast<Node*>(linitial(statements)) : nullptr;
    }
  } else {
    const char* source = text_field(PROCOID, function, Anum_pg_proc_prosrc);
    try_in_subtransaction([&] {
      List* statements = pg_parse_query(source);
      if (list_length(statements) != 1) return;
      RawStmt* statement = linitial_node(RawStmt, statements);
      if (!IsA(statement->stmt, SelectStmt)) return;
      if (castNode(SelectStmt, statement->stmt)->fromClause != NIL) return;
      ParseState* parser = make_parsestate(nullptr);
      parser->p_sourcetext = source;
      sql_fn_parser_setup(parser,
                          prepare_sql_fn_parse_info(function, call, exprInputCollation(call)));
      body = as_node(transformTopLevelStmt(parser, statement));
    });
  }
  if (body == nullptr) return nullptr;
  Query* query = castNode(Query, body);
  const bool reads_nothing = query->commandType == CMD_SELECT && query->rtable == NIL &&
                             query->cteList == NIL && !query->hasSubLinks;
  return reads_nothing ? query : nullptr;
}

// Decides whether the rows of a query can be cached, by visiting each node once.
//
// Each visit notes traits of the subtree: whether it holds a column, and whether it holds anything
// that is not on the allowlist. An unknown subtree without a column has one value for the whole
// query, so the largest such subtrees are collected, to be evaluated and put into the cache's key.
// An unknown subtree with a column makes the whole query unknown. Functions in SQL and default
// arguments are inspected as if they stood in the query.
class Inspector {
 public:
  explicit Inspector(bool is_plan) : is_plan_(is_plan) {}

  void visit(Node* node) {
    if (node == nullptr) return;
    CHECK_FOR_INTERRUPTS();
    const Traits siblings = std::exchange(traits_, {});
    const int stable_before = list_length(found_.stable_expressions);
    const int hoisted_before = list_length(found_.hoisted_expressions);
    const NodeKind kind = kind_of(node);
    const bool was_in_place = std::exchange(stays_in_place_, stays_in_place_ || shields(node));
    inspect(node, kind);
    stays_in_place_ = was_in_place;
    const bool has_stable_part = list_length(found_.stable_expressions) > stable_before ||
                                 list_length(found_.hoisted_expressions) > hoisted_before;
    if ((traits_.is_unknown || has_stable_part) && !traits_.is_per_row &&
        !(stays_in_place_ && traits_.runs_unseen_code) &&
        (kind == NodeKind::kOperation || kind == NodeKind::kStable) &&
        is_known_type(exprType(node), definitions_)) {
      found_.stable_expressions = list_truncate(found_.stable_expressions, stable_before);
      found_.hoisted_expressions = list_truncate(found_.hoisted_expressions, hoisted_before);
      if (traits_.calls_users_function && !stays_in_place_) {
        found_.hoisted_expressions = list_append_unique(found_.hoisted_expressions, node);
      } else {
        found_.stable_expressions = lappend(found_.stable_expressions, node);
      }
      traits_.is_unknown = traits_.follows_settings = false;
    }
    traits_.calls_users_function |= siblings.calls_users_function;
    traits_.runs_unseen_code |= siblings.runs_unseen_code;
    traits_.is_per_row |= siblings.is_per_row;
    traits_.is_unknown |= siblings.is_unknown;
    traits_.follows_settings |= siblings.follows_settings;
  }

  // The decoders compare a column's values, and print them to choose among equal ones.
  void inspect_result(Oid column_type) {
    inspect_type(column_type);
    if (traits_.is_unknown) return;
    Oid type = getBaseType(column_type);
    if (type_is_array(type)) type = getBaseType(get_element_type(type));
    traits_.follows_settings |= type == INTERVALOID || type_is_range(type);
    const TypeCacheEntry* entry =
        lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR | TYPECACHE_HASH_PROC);
    Oid cast = InvalidOid;
    find_coercion_pathway(TEXTOID, type, COERCION_EXPLICIT, &cast);
    for (const Oid function :
         {get_opcode(entry->eq_opr), get_opcode(entry->lt_opr), entry->hash_proc, cast}) {
      inspect_function(function, nullptr);
    }
  }

  bool is_known() const {
    // A plan has only what was not hoisted.
    return !traits_.is_unknown && !found_.is_volatile && !(is_plan_ && traits_.runs_unseen_code);
  }
  bool has_stable_expressions() const {
    return found_.stable_expressions != NIL || found_.hoisted_expressions != NIL;
  }

  QueryDependencies finish(Query* query) {
    // Printing a value takes several times its size, and add_large_constant() has seen these.
    set_null(large_constants_, true);
    tree_.add_text(nodeToString(query));
    set_null(large_constants_, false);
    found_.is_known = is_known();
    found_.follows_format_settings = traits_.follows_settings;
    found_.tree = tree_.digest();
    found_.definitions = definitions_.digest();
    return found_;
  }

 private:
  // What is true of the nodes that were visited so far below one parent.
  struct Traits {
    bool is_per_row = false;
    bool is_unknown = false;
    bool follows_settings = false;
    bool calls_users_function = false;
    bool runs_unseen_code = false;  // which may be slow, or count its calls
  };

  static constexpr int kDeepestFunction = 4;

  static bool visit_child(Node* node, void* inspector) {
    static_cast<Inspector*>(inspector)->visit(node);
    return false;
  }

  // Whether nothing may be hoisted out of the node: the query may never evaluate a part of it, or
  // may need that part to match a grouping set.
  static bool shields(Node* node) {
    return IsA(node, CaseExpr) || IsA(node, CoalesceExpr) ||
           (IsA(node, Query) && castNode(Query, node)->groupingSets != NIL);
  }

  static void set_null(const List* constants, bool is_null) {
    for (Const* constant : members_of<Const>(constants)) constant->constisnull = is_null;
  }

  // Marks something unknown that the planner might evaluate and fold into a constant.
  void mark_opaque() { traits_.is_unknown = found_.has_fleeting_constants = true; }
  void mark_unseen_code() { traits_.calls_users_function = traits_.runs_unseen_code = true; }
  void mark_volatile() { traits_.is_per_row = found_.is_volatile = true; }

  void inspect(Node* node, NodeKind kind) {
    if (kind == NodeKind::kUnknown) mark_opaque();
    if (kind == NodeKind::kStable) traits_.is_unknown = true;
    if (kind == NodeKind::kPerRow) traits_.is_per_row = true;
    if (kind != NodeKind::kUnknown && kind != NodeKind::kStructure && needs_known_type(node)) {
      inspect_type(exprType(node));
    }
    switch (nodeTag(node)) {
      case T_Query:
        return inspect_query(castNode(Query, node));
      case T_RangeTblEntry:
        return inspect_range(*castNode(RangeTblEntry, node));
      case T_Const:
        return inspect_constant(castNode(Const, node));
      case T_FuncExpr:
        return inspect_call(castNode(FuncExpr, node));
      case T_Var:
        // A system column such as xmax changes while the row stays.
        traits_.is_unknown |= castNode(Var, node)->varattno <= 0;
        return;
      case T_TargetEntry:
        if (is_only_passed_on(*castNode(TargetEntry, node))) return;
        break;
      case T_SortGroupClause:
        inspect_function(get_opcode(castNode(SortGroupClause, node)->eqop), nullptr);
        inspect_function(get_opcode(castNode(SortGroupClause, node)->sortop), nullptr);
        break;
      case T_WindowClause:
        inspect_function(castNode(WindowClause, node)->startInRangeFunc, nullptr);
        inspect_function(castNode(WindowClause, node)->endInRangeFunc, nullptr);
        break;
      case T_SetOperationStmt:
        for (const ListCell type : cells_of(castNode(SetOperationStmt, node)->colTypes)) {
          inspect_result(type.oid_value);
        }
        break;
      case T_TableSampleClause:
        mark_volatile();
        break;
      case T_CoerceToDomain:
        mark_unseen_code();
        break;
      case T_CoerceViaIO:
        inspect_conversion(node);
        break;
      default:
        inspect_operators(node);
    }
    expression_tree_walker(node, as_walker(visit_child), this);
  }

  bool needs_known_type(Node* node) const {
    // A scan may pass on all of a table's columns.
    if (is_plan_ && (IsA(node, Var) || IsA(node, Param))) return false;
    // The columns of a function such as jsonb_each() are inspected where they are used.
    return !(IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcretset &&
             exprType(node) == RECORDOID);
  }

  // A view's column counts only where it is used.
  static bool is_only_passed_on(const TargetEntry& target) {
    return IsA(target.expr, Var) && castNode(Var, target.expr)->varattno > 0 &&
           target.ressortgroupref == 0;
  }

  void inspect_type(Oid type) {
    if (!is_known_type(type, definitions_)) mark_opaque();
  }

  void inspect_query(Query* query) {
    traits_.is_per_row = true;
    // Which rows a LIMIT or the like keeps may be up to the plan.
    traits_.is_unknown |= query->limitCount != nullptr || query->limitOffset != nullptr;
    query_tree_walker(query, as_walker(visit_child), this,
                      QTW_EXAMINE_RTES_BEFORE | QTW_EXAMINE_SORTGROUP | QTW_IGNORE_JOINALIASES);
  }

  void inspect_range(const RangeTblEntry& range) {
    if (range.rtekind != RTE_RELATION) return;
    if (range.relkind == RELKIND_SEQUENCE) mark_volatile();
#if PG_VERSION_NUM >= 180000
    Relation table = relation_open(range.relid, AccessShareLock);
    const TupleConstr* rules = RelationGetDescr(table)->constr;
    for (int i = 0; rules != nullptr && i < rules->num_defval; ++i) {
      const AttrDefault& rule = rules->defval[i];
      if (TupleDescAttr(RelationGetDescr(table), rule.adnum - 1)->attgenerated ==
          ATTRIBUTE_GENERATED_VIRTUAL) {
        visit_definition(static_cast<Node*>(stringToNode(rule.adbin)));
      }
    }
    relation_close(table, NoLock);
#endif
  }

  void inspect_constant(Const* constant) {
    ++visited_constants_;
    if (constant->constisnull) return;
    // A constant that comes from the catalogs has no location, and was parsed when it was stored.
    if (constant->location >= 0 && input_follows_clock(constant->consttype)) {
      found_.has_fleeting_constants = true;
    }
    if (constant->constlen == -1 && !is_plan_) add_large_constant(constant);
  }

  void add_large_constant(Const* constant) {
    const size_t size = datumGetSize(constant->constvalue, false, -1);
    if (size < 256) return;
    tree_.add(visited_constants_);
    tree_.add_text({start_of(constant->constvalue), size});
    large_constants_ = lappend(large_constants_, constant);
  }

  void inspect_conversion(Node* node) {
    traits_.follows_settings = true;
    inspect_type(exprType(as_node(castNode(CoerceViaIO, node)->arg)));
    if (input_follows_clock(exprType(node))) traits_.is_unknown = true;
    check_functions_in_node(
        node,
        [](Oid function, void* inspector) {
          auto& self = *static_cast<Inspector*>(inspector);
          if (func_volatile(function) == PROVOLATILE_VOLATILE) self.mark_volatile();
          if (!may_execute(function)) self.mark_opaque();
          return false;
        },
        this);
  }

  void inspect_operators(Node* node) {
    if (IsA(node, OpExpr)) traits_.is_per_row |= castNode(OpExpr, node)->opretset;
    std::pair<Inspector*, Node*> context(this, IsA(node, OpExpr) ? node : nullptr);
    check_functions_in_node(
        node,
        [](Oid function, void* argument) {
          const auto [self, call] = *static_cast<std::pair<Inspector*, Node*>*>(argument);
          self->inspect_function(function, call);
          return false;
        },
        &context);
  }

  void inspect_call(const FuncExpr* written) {
    HeapTuple row = catalog_row(PROCOID, written->funcid);
    if (row == nullptr) return mark_opaque();
    FuncExpr call = *written;
    call.args = expand_function_arguments(call.args, false, call.funcresulttype, row);
    traits_.is_per_row |= call.funcretset;
    inspect_function(call.funcid, as_node(&call));
    for (Node* argument : members_of(call.args)) {
      const bool is_default = list_length(call.args) > list_length(written->args) &&
                              !list_member_ptr(written->args, argument);
      const bool was_in_place = std::exchange(stays_in_place_, stays_in_place_ || is_default);
      visit(argument);
      stays_in_place_ = was_in_place;
    }
  }

  // `call` is null if no expression calls the function.
  void inspect_function(Oid function, Node* call) {
    if (function == InvalidOid) return;
    HeapTuple row = catalog_row(PROCOID, function);
    if (row == nullptr) return mark_opaque();
    const FormData_pg_proc& form = fields_in<FormData_pg_proc>(row);
    add_catalog_row(definitions_, row);
    if (form.provolatile == PROVOLATILE_VOLATILE) mark_volatile();
    if (!may_execute(function)) {
      // The read will raise the error as it starts.
      traits_.is_per_row = true;
      return mark_opaque();
    }
    const bool is_users = function >= FirstNormalObjectId;
    if (form.prokind == PROKIND_AGGREGATE) return inspect_aggregate(function);
    const bool changes_session =
        form.prosecdef || !heap_attisnull(row, Anum_pg_proc_proconfig, nullptr);
    if (form.prolang == SQLlanguageId) {
      const bool may_look = call != nullptr && !changes_session && !found_.is_volatile &&
                            function_depth_ < kDeepestFunction;
      Query* body = may_look ? body_of(row, call) : nullptr;
      traits_.calls_users_function |= is_users;
      if (body != nullptr) return visit_definition(as_node(body));
      if (is_users) mark_unseen_code();
      return mark_opaque();
    }
    const Follows follows = changes_session ? Follows::kAnything : what_function_follows(row);
    traits_.follows_settings |= follows == Follows::kFormatSettings;
    if (follows != Follows::kAnything) return;
    traits_.is_unknown = true;
    if (is_users) mark_unseen_code();
    found_.has_fleeting_constants |= form.provolatile == PROVOLATILE_IMMUTABLE;
  }

  // An aggregate is declared immutable whatever its parts do.
  void inspect_aggregate(Oid aggregate) {
    HeapTuple row = catalog_row(AGGFNOID, aggregate);
    if (row == nullptr) return mark_opaque();
    add_catalog_row(definitions_, row);
    const auto& form = fields_in<FormData_pg_aggregate>(row);
    for (const Oid part :
         {form.aggtransfn, form.aggfinalfn, form.aggcombinefn, form.aggserialfn, form.aggdeserialfn,
          form.aggmtransfn, form.aggminvtransfn, form.aggmfinalfn}) {
      inspect_function(part, nullptr);
    }
  }

  // Inspects a tree that the query does not hold, but that the planner or the executor will put in.
  void visit_definition(Node* definition) {
    tree_.add_text(nodeToString(definition));
    const bool was_per_row = traits_.is_per_row;
    const bool was_in_place = std::exchange(stays_in_place_, true);
    ++function_depth_;
    visit(definition);
    stays_in_place_ = was_in_place;
    --function_depth_;
    traits_.is_per_row = was_per_row || found_.is_volatile;
  }

  bool is_plan_;
  Traits traits_;
  QueryDependencies found_;
  Hasher tree_;
  Hasher definitions_;
  List* large_constants_ = NIL;
  int visited_constants_ = 0;
  int function_depth_ = 0;
  bool stays_in_place_ = false;  // nothing here can be hoisted
};

}  // namespace

QueryDependencies query_dependencies(Query* query) {
  Inspector inspector(false);
  inspector.visit(as_node(query));
  for (const TargetEntry* target : members_of<TargetEntry>(query->targetList)) {
    if (!target->resjunk) inspector.inspect_result(exprType(as_node(target->expr)));
  }
  return inspector.finish(query);
}

bool is_known_in_plan(Node* expression, const QueryDependencies& query) {
  Inspector inspector(true);
  inspector.visit(expression);
  return inspector.is_known() &&
         (query.stable_expressions != NIL || !inspector.has_stable_expressions());
}

}  // namespace pgp::pg
