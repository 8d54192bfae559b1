#include "pg/planner/nearest_scan.h"

#include "pg/base/custom_node.h"
#include "pg/base/scratch.h"
#include "pg/call/result_set.h"
#include "pg/engine/backend.h"
#include "pg/types/array_view.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
}

namespace pgp::pg {
namespace {

// What a path's and a plan's custom_private hold. The last three go into a plan's expressions.
enum Private { kPlan, kOperations, kOperands, kLimits, kDistance };

// Under further sort keys, an incremental sort reads a few rows beyond the limit.
constexpr int64 kSpareRows = 64;

// The C++ part of the node's state, which dies with the executor's memory.
struct Progress {
  ScanControl control;
  Buffer<uint64_t> returned{};  // tuple ids; sorted when the other child starts
  size_t sorted = 0;
};

struct NearestScan {
  static constexpr const char* kName = "patterns";

  void begin(int eflags);
  TupleTableSlot* next();
  void end() const {
    for (PlanState* child : members_of<PlanState>(base.custom_ps)) ExecEndNode(child);
  }
  void rescan();
  void explain(List* ancestors, ExplainState* output) const;

  const CustomScan& node() const { return *castNode(CustomScan, base.ss.ps.plan); }
  PlanState* child(int index) const { return members_of<PlanState>(base.custom_ps)[index]; }
  bool has_other() const { return list_length(node().custom_plans) > 1; }
  int tid_column() const {
    return list_length(node().custom_scan_tlist) - (plan.is_ordered ? 2 : 1);
  }
  void init_child(int index);
  void discard_other();
  void start();
  void start_other(int64 new_bound);
  TupleTableSlot* next_from_index();
  TupleTableSlot* next_from_other();
  TupleTableSlot* take_columns(TupleTableSlot* row);
  void note_returned(const TupleTableSlot& row);

  CustomScanState base;
  NearestPlan plan;
  int flags;
  List* operands;  // of ExprState
  List* limits;
  Progress* progress;
  bool has_started;
  bool uses_other;
  bool has_run_other;
  int64 bound;       // on the rows of the other child; -1 for none
  int64 last_bound;  // the bound of the other child's latest run
  int64 other_rows;  // that the other child has given in this run
  SortKey last;      // of the row that was returned last
  bool has_last;
  uint64_t scans;
  uint64_t switches;
};

uint64_t number_of(const ItemPointerData& tid) {
  return uint64_t{ItemPointerGetBlockNumber(&tid)} << 16 | tid.ip_posid;
}

void NearestScan::init_child(int index) {
  MemoryContext outer = MemoryContextSwitchTo(base.ss.ps.state->es_query_cxt);
  base.custom_ps =
      lappend(base.custom_ps,
              ExecInitNode(members_of<Plan>(node().custom_plans)[index], base.ss.ps.state, flags));
  MemoryContextSwitchTo(outer);
}

void NearestScan::discard_other() {
  ExecShutdownNode(child(1));
  ExecEndNode(child(1));
  base.custom_ps = list_delete_last(base.custom_ps);
  has_run_other = false;
}

void NearestScan::begin(int eflags) {
  EState* executor = base.ss.ps.state;
  flags = eflags & ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
  plan = load_unaligned<NearestPlan>(
      VARDATA_ANY(DatumGetPointer(linitial_node(Const, node().custom_private)->constvalue)));
  operands = ExecInitExprList(linitial_node(List, node().custom_exprs), &base.ss.ps);
  limits = ExecInitExprList(lsecond_node(List, node().custom_exprs), &base.ss.ps);
  init_child(0);
  // Most runs never need the other child.
  if (has_other() && (executor->es_instrument != 0 || (eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0))
    init_child(1);
  PlanState* scan = child(0);
  while (!IsA(scan, IndexScanState)) scan = outerPlanState(scan);
  entry_point([&] {
    const ScanKeyData* key = castNode(IndexScanState, scan)->iss_OrderByKeys;
    progress =
        owned_by(executor->es_query_cxt, std::unique_ptr<Progress>(new Progress{ScanControl(key)}));
  });
  ScanControl& control = progress->control;
  control.placement = plan.placement;
  control.is_ordered = plan.is_ordered;
  control.wants_few = plan.wants_few;
  control.row_cost = plan.row_cost;
  control.expected_share = plan.expected_share;
  control.allowance = plan.first_allowance;
}

void NearestScan::start() {
  ExprContext* context = base.ss.ps.ps_ExprContext;
  const auto evaluate = [&](ExprState* expression) {
    bool is_null = false;
    const Datum value = ExecEvalExprSwitchContext(expression, context, &is_null);
    return is_null ? std::nullopt : std::optional(value);
  };
  ScanControl& control = progress->control;
  control.range = range_of(static_cast<List*>(lsecond(node().custom_private)), [&](int i) {
    const std::optional<Datum> value = evaluate(members_of<ExprState>(operands)[i]);
    return value ? std::optional(DatumGetFloat8(*value)) : std::nullopt;
  });
  control.range.has_null &= !plan.drops_nulls;
  bound = limits != NIL ? 0 : -1;
  for (ExprState* limit : members_of<ExprState>(limits)) {
    const int64 rows = DatumGetInt64(evaluate(limit).value_or(Int64GetDatum(-1)));
    bound = bound >= 0 && rows >= 0 && rows < INT_MAX ? bound + rows : -1;
  }
  control.expected_rows = std::max<int64>(bound, 0);
  // The fixed part of the allowance is given once, however often the node is scanned.
  double& left = control.allowance.left;
  if (scans++ > 0)
    left = std::min(std::max(left, 0.0) + plan.rescan_allowance, plan.first_allowance.left);
  control.allowance.granted = 0;
  control.has_given_up = uses_other = has_last = false;
  progress->returned.clear();
  has_started = true;
}

TupleTableSlot* NearestScan::take_columns(TupleTableSlot* row) {
  TupleTableSlot* slot = ExecClearTuple(base.ss.ss_ScanTupleSlot);
  slot_getallattrs(row);
  const int count = std::min(slot->tts_tupleDescriptor->natts, row->tts_tupleDescriptor->natts);
  std::copy_n(row->tts_values, count, slot->tts_values);
  std::copy_n(row->tts_isnull, count, slot->tts_isnull);
  // For WHERE CURRENT OF.
  slot->tts_tid = *reinterpret_cast<ItemPointer>(DatumGetPointer(slot->tts_values[tid_column()]));
  slot->tts_tableOid = RelationGetRelid(base.ss.ss_currentRelation);
  return ExecStoreVirtualTuple(slot);
}

void NearestScan::note_returned(const TupleTableSlot& row) {
  entry_point([&] {
    const BudgetScope charged(backend().resources.host_memory);
    progress->returned.push_back(number_of(row.tts_tid));
  });
}

TupleTableSlot* NearestScan::next_from_index() {
  ScanControl& control = progress->control;
  TupleTableSlot* row = ExecProcNode(child(0));
  if (TupIsNull(row)) return nullptr;
  TupleTableSlot* slot = take_columns(row);
  // A row that FOR UPDATE tests again comes from the executor, and not from the scan.
  if (base.ss.ps.state->es_epq_active != nullptr) return slot;
  if (plan.takes_distance_from_scan) {
    // The other child raises the error that the query has come to.
    if (control.last.is_error() && has_other()) {
      control.has_given_up = true;
      return nullptr;
    }
    const bool is_number = control.last.kind == SortKey::Kind::kNumber;
    slot->tts_values[tid_column() + 1] = Float8GetDatum(is_number ? control.last.distance : NAN);
    slot->tts_isnull[tid_column() + 1] = control.last.kind == SortKey::Kind::kNull;
  }
  ++control.passed;
  last = control.last;
  has_last = true;
  if (has_other()) note_returned(*slot);
  return slot;
}

void NearestScan::start_other(int64 new_bound) {
  // A Gather Merge gives its workers the bound of its first run in every later run too. So when
  // the bound changes it is replaced, by one without a bound, which never needs replacing.
  if (has_run_other && IsA(child(1), GatherMergeState) && new_bound != last_bound) {
    if (last_bound >= 0) discard_other();
    new_bound = -1;
  }
  if (list_length(base.custom_ps) == 1) init_child(1);
  std::ranges::sort(progress->returned);
  progress->sorted = progress->returned.size();
  bound = last_bound = new_bound;
  other_rows = 0;
  ExecSetTupleBound(bound, child(1));
  if (std::exchange(has_run_other, true)) ExecReScan(child(1));
  uses_other = true;
}

TupleTableSlot* NearestScan::next_from_other() {
  const ScanControl& control = progress->control;
  for (;;) {
    CHECK_FOR_INTERRUPTS();
    // The bound was only a guess.
    if (other_rows++ == bound) start_other(-1);
    TupleTableSlot* row = ExecProcNode(child(1));
    if (TupIsNull(row)) return nullptr;
    TupleTableSlot* slot = take_columns(row);
    if (std::ranges::binary_search(std::span(progress->returned).first(progress->sorted),
                                   number_of(slot->tts_tid)))
      continue;
    if (!plan.is_ordered) return slot;
    Datum& distance = slot->tts_values[tid_column() + 1];
    const bool is_null = slot->tts_isnull[tid_column() + 1];
    if (plan.placement.nans_first && !is_null) distance = Float8GetDatum(-DatumGetFloat8(distance));
    const SortKey key =
        is_null ? SortKey{SortKey::Kind::kNull} : SortKey::of(DatumGetFloat8(distance));
    // A volatile condition may now pass a nearer row that it has dropped before.
    if (has_last && !key.is_error() &&
        std::pair(control.rank_of(key), key.distance) <
            std::pair(control.rank_of(last), last.distance)) {
      continue;
    }
    last = key;
    has_last = true;
    if (bound >= 0) note_returned(*slot);
    return slot;
  }
}

TupleTableSlot* NearestScan::next() {
  ExprContext* context = base.ss.ps.ps_ExprContext;
  ResetExprContext(context);
  if (!has_started) start();
  TupleTableSlot* slot = uses_other ? nullptr : next_from_index();
  if (!uses_other && slot == nullptr && progress->control.has_given_up && has_other()) {
    ++switches;
    start_other(bound >= 0 && plan.is_ordered ? bound + kSpareRows : -1);
  }
  if (uses_other) slot = next_from_other();
  if (slot == nullptr) return ExecClearTuple(base.ss.ss_ScanTupleSlot);
  context->ecxt_scantuple = slot;
  return base.ss.ps.ps_ProjInfo != nullptr ? ExecProject(base.ss.ps.ps_ProjInfo) : slot;
}

void NearestScan::rescan() {
  for (PlanState* each : members_of<PlanState>(base.custom_ps)) {
    if (base.ss.ps.chgParam != nullptr) UpdateChangedParamSet(each, base.ss.ps.chgParam);
  }
  if (child(0)->chgParam == nullptr) ExecReScan(child(0));
  ExecClearTuple(base.ss.ss_ScanTupleSlot);
  has_started = false;
}

void NearestScan::explain(List* /*ancestors*/, ExplainState* output) const {
  if (!output->analyze || scans == 0) return;
  ExplainPropertyText("Rows From", switches == 0 ? "index" : "index, then other path", output);
  if (scans > 1 && switches > 0) ExplainPropertyUInteger("Switches", nullptr, switches, output);
  ExplainPropertyUInteger("Rows Measured", nullptr, progress->control.measured, output);
}

// Sorts by the last two columns, the distance or its negation and then the tuple id.
template <class Sorting>
void set_sort_keys(Sorting& sorting, const Placement& placement) {
  const auto last = static_cast<AttrNumber>(list_length(sorting.plan.targetlist));
  const auto pair_of = []<class T>(T first, T second) {
    auto* pair = static_cast<T*>(palloc(2 * sizeof(T)));
    pair[0] = first;
    pair[1] = second;
    return pair;
  };
  sorting.numCols = 2;
  sorting.sortColIdx = pair_of(last, static_cast<AttrNumber>(last - 1));
  sorting.sortOperators =
      pair_of(placement.nans_first ? get_commutator(Float8LessOperator) : Oid{Float8LessOperator},
              Oid{TIDLessOperator});
  sorting.collations = pair_of(InvalidOid, InvalidOid);
  sorting.nullsFirst = pair_of(placement.nulls_first, false);
}

// The planner sorts only by keys that the query has, and the tuple id is none. Under a Gather, each
// worker sorts its own rows.
Plan* sorted(Plan* rows, const Placement& placement) {
  const auto* gather = IsA(rows, Gather) ? castNode(Gather, rows) : nullptr;
  Plan* below = gather != nullptr ? rows->lefttree : rows;
  Sort* sort = makeNode(Sort);
  sort->plan.startup_cost = sort->plan.total_cost = below->total_cost;
  sort->plan.plan_rows = below->plan_rows;
  sort->plan.plan_width = below->plan_width;
  sort->plan.parallel_safe = below->parallel_safe;
  sort->plan.targetlist = below->targetlist;
  sort->plan.lefttree = below;
  set_sort_keys(*sort, placement);
  if (gather == nullptr) return &sort->plan;
  GatherMerge* merge = makeNode(GatherMerge);
  merge->plan = gather->plan;
  NodeSetTag(merge, T_GatherMerge);
  merge->plan.lefttree = &sort->plan;
  merge->num_workers = gather->num_workers;
  merge->rescan_param = gather->rescan_param;
  set_sort_keys(*merge, placement);
  return &merge->plan;
}

Plan* plan_nearest(PlannerInfo* /*root*/, RelOptInfo* relation, CustomPath* path, List* targets,
                   List* /*clauses*/, List* children) {
  const std::span<Node*> own = members_of(path->custom_private);
  const auto plan = load_unaligned<NearestPlan>(
      VARDATA_ANY(DatumGetPointer(castNode(Const, own[kPlan])->constvalue)));
  const std::span<Plan*> plans = members_of<Plan>(children);
  if (plan.is_ordered && plans.size() > 1) plans[1] = sorted(plans[1], plan.placement);
  CustomScan* scan = CustomNode<NearestScan>::make_plan();
  scan->scan.plan.targetlist = targets;
  scan->scan.scanrelid = relation->relid;
  scan->flags = path->flags;
  scan->custom_plans = children;
  scan->custom_private = list_of(own[kPlan], own[kOperations]);
  scan->custom_exprs = list_of(own[kOperands], own[kLimits]);
  scan->custom_scan_tlist = copy_of(plans[0]->targetlist);
  if (plan.takes_distance_from_scan) {
    const auto column = static_cast<AttrNumber>(list_length(scan->custom_scan_tlist) + 1);
    scan->custom_scan_tlist =
        lappend(scan->custom_scan_tlist,
                makeTargetEntry(reinterpret_cast<Expr*>(own[kDistance]), column, nullptr, false));
  }
  return &scan->scan.plan;
}

constexpr CustomPathMethods kPathMethods{NearestScan::kName, plan_nearest, nullptr};

}  // namespace

CustomPath* make_nearest_path(const NearestPlan& plan, List* children, const Formula& conditions,
                              List* limits, Expr* distance) {
  const Datum bytes =
      PointerGetDatum(cstring_to_text_with_len(reinterpret_cast<const char*>(&plan), sizeof(plan)));
  CustomPath* path = makeNode(CustomPath);
  path->path.pathtype = T_CustomScan;
  path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
  path->methods = &kPathMethods;
  path->custom_paths = children;
  path->custom_private = list_of(makeConst(BYTEAOID, -1, InvalidOid, -1, bytes, false, false),
                                 conditions.operations, conditions.operands, limits, distance);
  return path;
}

bool is_nearest_path(const Path* path) {
  return IsA(path, CustomPath) &&
         reinterpret_cast<const CustomPath*>(path)->methods == &kPathMethods;
}

bool is_nearest_scan(const Plan* plan) {
  return IsA(plan, CustomScan) &&
         strcmp(reinterpret_cast<const CustomScan*>(plan)->methods->CustomName,
                NearestScan::kName) == 0;
}

}  // namespace pgp::pg
