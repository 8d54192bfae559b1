#include "pg/call/result_scan.h"

#include "pg/base/scratch.h"
#include "pg/call/result_set.h"

extern "C" {
#include "commands/explain.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/extensible.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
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

constexpr const char* kNodeName = "pg_patterns";

// The scan tuple has the function's columns, and then the whole row as one value.
struct ResultScan {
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

ResultScan& scan_of(CustomScanState* node) { return *reinterpret_cast<ResultScan*>(node); }

FuncExpr* call_of(const CustomScanState* node) {
  return linitial_node(FuncExpr, castNode(CustomScan, node->ss.ps.plan)->custom_exprs);
}

bool find_parameters(Node* node, void* found) {
  if (node == nullptr) return false;
  if (IsA(node, Param) && castNode(Param, node)->paramkind == PARAM_EXEC) {
    auto& parameters = *static_cast<Bitmapset**>(found);
    parameters = bms_add_member(parameters, castNode(Param, node)->paramid);
  }
  return expression_tree_walker(node, as_walker(find_parameters), found);
}

void begin_scan(CustomScanState* node, EState* executor, int flags) {
  ResultScan& scan = scan_of(node);
  const CustomScan* plan = castNode(CustomScan, node->ss.ps.plan);
  auto* call = reinterpret_cast<Expr*>(call_of(node));
  scan.function = ExecInitTableFunctionResult(call, node->ss.ps.ps_ExprContext, &node->ss.ps);
  find_parameters(reinterpret_cast<Node*>(call), static_cast<void*>(&scan.parameters));
  scan.argument_memory =
      AllocSetContextCreateInternal(CurrentMemoryContext, kNodeName, ALLOCSET_DEFAULT_SIZES);
  scan.may_go_back = (flags & EXEC_FLAG_BACKWARD) != 0;
  const int width = list_length(plan->custom_scan_tlist) - 1;
  scan.row = ExecTypeFromTL(list_truncate(list_copy(plan->custom_scan_tlist), width));

  Bitmapset* named = nullptr;
  for (List* expressions : {plan->scan.plan.targetlist, plan->scan.plan.qual}) {
    pull_varattnos(reinterpret_cast<Node*>(expressions), INDEX_VAR, &named);
  }
  const auto is_named = [&](int column) {
    return bms_is_member(column + 1 - FirstLowInvalidHeapAttributeNumber, named);
  };
  scan.uses_whole_row = is_named(width);
  if (scan.uses_whole_row) BlessTupleDesc(scan.row);
  BufferedResult::ColumnSet used = 0;
  for (int i = 0; i < width; ++i) used |= (scan.uses_whole_row || is_named(i) ? 1U : 0U) << i;
  std::fill_n(node->ss.ss_ScanTupleSlot->tts_isnull, width + 1, true);
  entry_point([&] {
    scan.buffer = owned_by(executor->es_query_cxt,
                           std::make_unique<BufferedResult>(&scan.function->func, scan.row, used));
  });
}

void make_call(ResultScan& scan) {
  scan.stored = ExecMakeTableFunctionResult(scan.function, scan.base.ss.ps.ps_ExprContext,
                                            scan.argument_memory, scan.row, scan.may_go_back);
  tuplestore_rescan(scan.stored);
  scan.position = -1;
}

// Sets the function's columns of `slot`, or returns false at either end.
bool step(ResultScan& scan, bool is_forward, TupleTableSlot& slot) {
  if (const auto rows = static_cast<int64>(scan.buffer->size()); rows > 0) {
    scan.position = std::clamp<int64>(scan.position + (is_forward ? 1 : -1), -1, rows);
    if (scan.position < 0 || scan.position == rows) return false;
    scan.buffer->get(scan.position, slot.tts_values, slot.tts_isnull);
    return true;
  }
  if (scan.unstored == nullptr) {
    scan.unstored = ExecInitExtraTupleSlot(scan.base.ss.ps.state, scan.row, &TTSOpsMinimalTuple);
  }
  if (!tuplestore_gettupleslot(scan.stored, is_forward, false, scan.unstored)) return false;
  slot_getallattrs(scan.unstored);
  std::copy_n(scan.unstored->tts_values, scan.row->natts, slot.tts_values);
  std::copy_n(scan.unstored->tts_isnull, scan.row->natts, slot.tts_isnull);
  return true;
}

// ExecScan is not used, because it takes a scan without a table for a join when a row is checked
// again.
TupleTableSlot* next_row(CustomScanState* node) {
  ResultScan& scan = scan_of(node);
  PlanState& state = node->ss.ps;
  ExprContext* context = state.ps_ExprContext;
  TupleTableSlot* slot = node->ss.ss_ScanTupleSlot;
  if (scan.stored == nullptr) make_call(scan);
  for (;;) {
    ResetExprContext(context);
    ExecClearTuple(slot);
    if (!step(scan, ScanDirectionIsForward(state.state->es_direction), *slot)) return nullptr;
    if (scan.uses_whole_row) {
      MemoryContext outer = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
      slot->tts_values[scan.row->natts] =
          HeapTupleGetDatum(heap_form_tuple(scan.row, slot->tts_values, slot->tts_isnull));
      slot->tts_isnull[scan.row->natts] = false;
      MemoryContextSwitchTo(outer);
    }
    context->ecxt_scantuple = ExecStoreVirtualTuple(slot);
    if (ExecQual(state.qual, context)) {
      return state.ps_ProjInfo != nullptr ? ExecProject(state.ps_ProjInfo) : slot;
    }
    InstrCountFiltered1(node, 1);
    CHECK_FOR_INTERRUPTS();
  }
}

void drop_rows(CustomScanState* node) {
  ResultScan& scan = scan_of(node);
  if (scan.unstored != nullptr) ExecClearTuple(scan.unstored);
  if (scan.stored != nullptr) tuplestore_end(std::exchange(scan.stored, nullptr));
  scan.buffer->clear();
}

// A new value for a condition on the rows is no reason to search again.
void rescan(CustomScanState* node) {
  ResultScan& scan = scan_of(node);
  if (bms_overlap(node->ss.ps.chgParam, scan.parameters)) drop_rows(node);
  if (scan.stored != nullptr) tuplestore_rescan(scan.stored);
  scan.position = -1;
}

void explain_scan(CustomScanState* node, List* /*ancestors*/, ExplainState* output) {
  ExplainPropertyText("Function Name", get_func_name(call_of(node)->funcid), output);
}

Node* create_state(CustomScan* /*plan*/) {
  static const CustomExecMethods methods = [] {
    CustomExecMethods result{};
    result.CustomName = kNodeName;
    result.BeginCustomScan = begin_scan;
    result.ExecCustomScan = next_row;
    result.EndCustomScan = drop_rows;
    result.ReScanCustomScan = rescan;
    result.ExplainCustomScan = explain_scan;
    return result;
  }();
  auto* state = static_cast<CustomScanState*>(palloc0(sizeof(ResultScan)));
  NodeSetTag(state, T_CustomScanState);
  state->methods = &methods;
  return reinterpret_cast<Node*>(state);
}

constexpr CustomScanMethods kPlanMethods{kNodeName, create_state};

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
  CustomScan* plan = makeNode(CustomScan);
  plan->scan.plan.targetlist = targets;
  plan->scan.plan.qual = extract_actual_clauses(clauses, false);
  plan->flags = path->flags;
  plan->custom_exprs = lappend(NIL, linitial_node(RangeTblFunction, entry->functions)->funcexpr);
  plan->custom_scan_tlist = lappend(columns, makeTargetEntry(whole_row, last, nullptr, false));
  plan->methods = &kPlanMethods;
  return &plan->scan.plan;
}

constexpr CustomPathMethods kPathMethods{kNodeName, plan_scan, nullptr};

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
  RegisterCustomScanMethods(&kPlanMethods);
  next_hook = std::exchange(set_rel_pathlist_hook, replace_function_scan);
}

}  // namespace pgp::pg
