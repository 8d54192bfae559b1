#include "pg/call/result_scan.h"

#include "pg/base/custom_node.h"
#include "pg/base/scratch.h"
#include "pg/call/result_set.h"

extern "C" {
#include "commands/explain.h"
#include "funcapi.h"
#include "optimizer/clauses.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#endif

Datum pgp_row_estimate(FunctionCallInfo fcinfo);
}

namespace pgp::pg {
namespace {

// The scan tuple has the function's columns, and then the whole row as one value.
struct ResultScan {
  static constexpr const char* kName = "pg_patterns";

  void begin(int flags);
  TupleTableSlot* next();
  void end();
  void rescan();
  void explain(List* /*ancestors*/, ExplainState* output) const {
    ExplainPropertyText("Function Name", get_func_name(call()->funcid), output);
  }

  const CustomScan* plan() const { return castNode(CustomScan, base.ss.ps.plan); }
  FuncExpr* call() const { return linitial_node(FuncExpr, plan()->custom_exprs); }
  bool step(bool is_forward, TupleTableSlot& slot);

  CustomScanState base;
  SetExprState* function;
  Bitmapset* parameters;  // on which its arguments depend
  MemoryContext argument_memory;
  TupleDesc row;
  bool uses_whole_row;
  bool may_go_back;
  BufferedResult* buffer;
  int64 position;            // in `buffer`; -1 before its first row
  Tuplestorestate* stored;   // null until the call; it has the rows if they could not be buffer
  TupleTableSlot* unstored;  // its current row
};

bool find_parameters(Node* node, void* found) {
  if (node == nullptr) return false;
  if (IsA(node, Param) && castNode(Param, node)->paramkind == PARAM_EXEC) {
    auto& parameters = *static_cast<Bitmapset**>(found);
    parameters = bms_add_member(parameters, castNode(Param, node)->paramid);
  }
  return expression_tree_walker(node, as_walker(find_parameters), found);
}

void ResultScan::begin(int flags) {
  function = ExecInitTableFunctionResult(&call()->xpr, base.ss.ps.ps_ExprContext, &base.ss.ps);
  find_parameters(as_node(call()), static_cast<void*>(&parameters));
  argument_memory =
      AllocSetContextCreateInternal(CurrentMemoryContext, kName, ALLOCSET_DEFAULT_SIZES);
  may_go_back = (flags & EXEC_FLAG_BACKWARD) != 0;

  const int width = list_length(plan()->custom_scan_tlist) - 1;
  row = ExecTypeFromTL(list_truncate(list_copy(plan()->custom_scan_tlist), width));

  Bitmapset* named = nullptr;
  for (List* expressions : {plan()->scan.plan.targetlist, plan()->scan.plan.qual}) {
    pull_varattnos(as_node(expressions), INDEX_VAR, &named);
  }
  const auto is_named = [&](int column) {
    return bms_is_member(column + 1 - FirstLowInvalidHeapAttributeNumber, named);
  };
  uses_whole_row = is_named(width);
  if (uses_whole_row) BlessTupleDesc(row);
  BufferedResult::ColumnSet used = 0;
  for (int i = 0; i < width; ++i) used |= (uses_whole_row || is_named(i) ? 1U : 0U) << i;
  std::fill_n(base.ss.ss_ScanTupleSlot->tts_isnull, width + 1, true);
  entry_point([&] {
    buffer = owned_by(base.ss.ps.state->es_query_cxt,
                      std::make_unique<BufferedResult>(&function->func, row, used));
  });
}

// Sets the function's columns of `slot`, or returns false at either end.
bool ResultScan::step(bool is_forward, TupleTableSlot& slot) {
  if (const auto rows = static_cast<int64>(buffer->size()); rows > 0) {
    position = std::clamp<int64>(position + (is_forward ? 1 : -1), -1, rows);
    if (position < 0 || position == rows) return false;
    buffer->get(position, slot.tts_values, slot.tts_isnull);
    return true;
  }
  if (unstored == nullptr) {
    unstored = ExecInitExtraTupleSlot(base.ss.ps.state, row, &TTSOpsMinimalTuple);
  }
  if (!tuplestore_gettupleslot(stored, is_forward, false, unstored)) return false;
  slot_getallattrs(unstored);
  std::copy_n(unstored->tts_values, row->natts, slot.tts_values);
  std::copy_n(unstored->tts_isnull, row->natts, slot.tts_isnull);
  return true;
}

// ExecScan is not used, because it takes a scan without a table for a join when a row is checked
// again.
TupleTableSlot* ResultScan::next() {
  PlanState& state = base.ss.ps;
  ExprContext* context = state.ps_ExprContext;
  TupleTableSlot* slot = base.ss.ss_ScanTupleSlot;
  if (stored == nullptr) {
    stored = ExecMakeTableFunctionResult(function, context, argument_memory, row, may_go_back);
    tuplestore_rescan(stored);
    position = -1;
  }
  for (;;) {
    ResetExprContext(context);
    ExecClearTuple(slot);
    if (!step(ScanDirectionIsForward(state.state->es_direction), *slot)) return nullptr;
    if (uses_whole_row) {
      MemoryContext outer = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
      slot->tts_values[row->natts] =
          HeapTupleGetDatum(heap_form_tuple(row, slot->tts_values, slot->tts_isnull));
      slot->tts_isnull[row->natts] = false;
      MemoryContextSwitchTo(outer);
    }
    context->ecxt_scantuple = ExecStoreVirtualTuple(slot);
    if (ExecQual(state.qual, context)) {
      return state.ps_ProjInfo != nullptr ? ExecProject(state.ps_ProjInfo) : slot;
    }
    InstrCountFiltered1(this, 1);
    CHECK_FOR_INTERRUPTS();
  }
}

void ResultScan::end() {
  if (unstored != nullptr) ExecClearTuple(unstored);
  if (stored != nullptr) tuplestore_end(std::exchange(stored, nullptr));
  buffer->clear();
}

// A new value for a condition on the rows is no reason to search again.
void ResultScan::rescan() {
  if (bms_overlap(base.ss.ps.chgParam, parameters)) end();
  if (stored != nullptr) tuplestore_rescan(stored);
  position = -1;
}

Plan* plan_scan(PlannerInfo* root, RelOptInfo* relation, CustomPath* path, List* targets,
                List* clauses, List* /*children*/) {
  RangeTblEntry* entry = planner_rt_fetch(relation->relid, root);
  List* columns = build_physical_tlist(root, relation);
  for (int i = 0; i < list_length(columns); ++i) {
    list_nth_node(TargetEntry, columns, i)->resname = strVal(list_nth(entry->eref->colnames, i));
  }
  auto* whole_row =
      reinterpret_cast<Expr*>(makeWholeRowVar(entry, static_cast<int>(relation->relid), 0, false));
  const auto last = static_cast<AttrNumber>(list_length(columns) + 1);
  CustomScan* plan = CustomNode<ResultScan>::make_plan();
  plan->scan.plan.targetlist = targets;
  plan->scan.plan.qual = extract_actual_clauses(clauses, false);
  plan->flags = path->flags;
  plan->custom_exprs = list_of(linitial_node(RangeTblFunction, entry->functions)->funcexpr);
  plan->custom_scan_tlist = lappend(columns, makeTargetEntry(whole_row, last, nullptr, false));
  return &plan->scan.plan;
}

constexpr CustomPathMethods kPathMethods{ResultScan::kName, plan_scan, nullptr};

// Our functions are recognised by their support function. A call with a subplan among its arguments
// is left alone, since that could hide a parameter from rescan().
bool is_plain_call_of_ours(const RangeTblEntry& entry) {
  if (entry.rtekind != RTE_FUNCTION || entry.funcordinality || list_length(entry.functions) != 1) {
    return false;
  }
  const RangeTblFunction* function = linitial_node(RangeTblFunction, entry.functions);
  if (!IsA(function->funcexpr, FuncExpr) || function->funccolcount > BufferedResult::kMostColumns) {
    return false;
  }
  const FuncExpr* call = castNode(FuncExpr, function->funcexpr);
  const Oid support = get_func_support(call->funcid);
  if (support == InvalidOid || call->funcresulttype != RECORDOID) return false;
  FmgrInfo found;
  fmgr_info(support, &found);
  return found.fn_addr == pgp_row_estimate && !contain_subplans(function->funcexpr);
}

set_rel_pathlist_hook_type next_hook = nullptr;

// A statement that locks or changes rows may have to check the function's rows again, which only
// PostgreSQL's function scan can do.
void replace_function_scan(PlannerInfo* root, RelOptInfo* relation, Index number,
                           RangeTblEntry* entry) {
  if (root->rowMarks == NIL && list_length(relation->pathlist) == 1 &&
      static_cast<Path*>(linitial(relation->pathlist))->pathtype == T_FunctionScan &&
      is_plain_call_of_ours(*entry)) {
    CustomPath* path = makeNode(CustomPath);
    path->path = *static_cast<Path*>(linitial(relation->pathlist));
    NodeSetTag(path, T_CustomPath);
    path->path.pathtype = T_CustomScan;
    path->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_PROJECTION;
    path->methods = &kPathMethods;
    linitial(relation->pathlist) = path;
  }
  if (next_hook != nullptr) next_hook(root, relation, number, entry);
}

}  // namespace

void register_result_scan() {
  CustomNode<ResultScan>::register_name();
  next_hook = std::exchange(set_rel_pathlist_hook, replace_function_scan);
}

}  // namespace pgp::pg
