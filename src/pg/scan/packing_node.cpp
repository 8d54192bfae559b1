#include "pg/scan/packing_node.h"

#include <climits>
#include <new>
#include <vector>

#include "core/base/error.h"
#include "pg/base/custom_node.h"
#include "pg/base/scratch.h"
#include "pg/base/settings.h"
#include "pg/call/result_set.h"
#include "pg/engine/backend.h"
#include "pg/reader/reader.h"

extern "C" {
#include "access/parallel.h"
}

namespace pgp::pg {

void PackWriter::add(const Datum* values, const bool* nulls) {
  const size_t width = columns_.size();
  auto* out = reinterpret_cast<Datum*>(bytes_.extend(width * sizeof(Datum)));
  char* out_nulls = nulls_.extend(width);
  for (size_t column = 0; column < width; ++column) {
    const Storage& storage = columns_[column];
    out_nulls[column] = static_cast<char>(nulls[column]);
    out[column] = nulls[column] || storage.by_value
                      ? values[column]
                      : storage.append_image(heap_, storage.image_of(values[column]));
  }
  ++rows_;
}

Datum PackWriter::finish() {
  bytes_.append(nulls_);
  bytes_.extend(MAXALIGN(bytes_.size()) - bytes_.size());
  bytes_.append(heap_);
  if (!AllocSizeIsValid(bytes_.size() + kKiB)) {
    throw Error(ErrorCode::kLimitExceeded, "a row is too large to be read in parallel",
                "Set max_parallel_workers_per_gather to 0.");
  }
  auto* header = reinterpret_cast<PackHeader*>(bytes_.data());
  *header = {0, rows_, rows_ + fed_};
  SET_VARSIZE(header, bytes_.size());
  return PointerGetDatum(header);
}

void PackWriter::clear() {
  bytes_.resize(sizeof(PackHeader));
  nulls_.clear();
  heap_.clear();
  rows_ = 0;
  fed_ = 0;
}

namespace {

// The C++ part of the node's state, which dies with the executor's memory, also after an error.
struct Packer {
  PackWriter writer;
  std::unique_ptr<WorkerFeed> feed;
};

struct PackingState {
  static constexpr const char* kName = "pg_patterns packing";

  void begin(int flags);
  TupleTableSlot* next();
  void end() { ExecEndNode(outerPlanState(this)); }
  static void rescan() { elog(ERROR, "%s cannot rescan", kName); }

  CustomScanState base;
  Packer* packer;
  bool exhausted;
};

std::unique_ptr<Packer> make_packer(const CustomScan& plan, TupleDesc row) {
  const std::shared_ptr<MemoryBudget>& budget = backend().resources.host_memory;
  if (IsParallelWorker()) budget->set_limit(memory_limit_setting());
  const BudgetScope charged(budget);
  std::vector<Storage> storages;
  storages.reserve(row->natts);
  for (int i = 0; i < row->natts; ++i) {
    storages.push_back(ValueType::of(TupleDescAttr(row, i)->atttypid, InvalidOid).storage);
  }
  const std::string_view feed = varlena_bytes(lsecond_node(Const, plan.custom_private)->constvalue);
  return std::unique_ptr<Packer>(
      new Packer{PackWriter(std::move(storages)),
                 feed.empty() ? nullptr : std::make_unique<WorkerFeed>(feed)});
}

void PackingState::begin(int flags) {
  EState* executor = base.ss.ps.state;
  auto* plan = castNode(CustomScan, base.ss.ps.plan);
  outerPlanState(this) = ExecInitNode(outerPlan(plan), executor, flags);
  if (!IsParallelWorker()) {
    const Datum address = linitial_node(Const, plan->custom_private)->constvalue;
    *reinterpret_cast<EState**>(DatumGetPointer(address)) = executor;
  }
  TupleDesc row = ExecGetResultType(outerPlanState(this));
  entry_point([&] { packer = owned_by(executor->es_query_cxt, make_packer(*plan, row)); });
}

// Returns whether the pack is full.
bool pack_row(Packer& packer, const TupleTableSlot& row) {
  if (packer.feed && packer.feed->take(row.tts_values, row.tts_isnull)) {
    packer.writer.count_fed_row();
  } else {
    packer.writer.add(row.tts_values, row.tts_isnull);
  }
  return packer.writer.full();
}

Datum next_pack(PackingState& state) {
  Packer& packer = *state.packer;
  MemoryContext per_row = state.base.ss.ps.ps_ExprContext->ecxt_per_tuple_memory;
  const BudgetScope charged(backend().resources.host_memory);
  packer.writer.clear();
  // One guard serves the whole pack: nothing that is alive around the plan's calls has a
  // destructor.
  guarded([&] {
    for (bool full = false; !full && !state.exhausted;) {
      TupleTableSlot* row = ExecProcNode(outerPlanState(&state));
      state.exhausted = TupIsNull(row);
      if (state.exhausted) break;
      slot_getallattrs(row);
      if (!per_row->isReset) MemoryContextReset(per_row);
      const InContext in_row(per_row);
      full = pack_row(packer, *row);
    }
  });
  if (state.exhausted && packer.feed) packer.feed->finish();
  return packer.writer.empty() ? Datum{0} : packer.writer.finish();
}

TupleTableSlot* PackingState::next() {
  Datum pack = 0;
  entry_point([&] { pack = next_pack(*this); });
  TupleTableSlot* slot = ExecClearTuple(base.ss.ss_ScanTupleSlot);
  if (pack == 0) return slot;
  slot->tts_values[0] = pack;
  slot->tts_isnull[0] = false;
  return ExecStoreVirtualTuple(slot);
}

template <class T>
List* one_column(T* expression) {
  return list_of(makeTargetEntry(reinterpret_cast<Expr*>(expression), 1, nullptr, false));
}

List* pack_column(int source) {
  return one_column(makeVar(source, 1, BYTEAOID, -1, InvalidOid, 0));
}

}  // namespace

void register_packing_node() { CustomNode<PackingState>::register_name(); }

bool can_pack(const PlannedStmt* plan) {
  const Plan* top = plan->planTree;
  if (!IsA(top, Gather) || top->qual != NIL) return false;
  if (list_length(top->targetlist) != list_length(outerPlan(top)->targetlist)) return false;
  for (int i = 0; i < list_length(top->targetlist); ++i) {
    const TargetEntry* target = list_nth_node(TargetEntry, top->targetlist, i);
    if (target->resjunk || !IsA(target->expr, Var)) return false;
    if (castNode(Var, target->expr)->varattno != i + 1) return false;
  }
  return true;
}

Packing::Packing(PlannedStmt* plan, std::string_view feed)
    : plan_(plan), plain_tree_(plan->planTree) {
  if (!can_pack(plan)) return;
  const Datum feed_bytes = text_datum(feed);
  plan->planTree = guarded([&] {
    Gather* gather = makeNode(Gather);
    *gather = *castNode(Gather, plain_tree_);
    CustomScan* packing = CustomNode<PackingState>::make_plan();
    packing->custom_scan_tlist = one_column(makeNullConst(BYTEAOID, -1, InvalidOid));
    Const* recipe = makeConst(BYTEAOID, -1, InvalidOid, -1, feed_bytes, false, false);
    // Where the leader's node tells of its executor.
    Const* address = makeConst(INTERNALOID, -1, InvalidOid, sizeof(Datum),
                               PointerGetDatum(static_cast<void*>(&executor_)), false, true);
    packing->custom_private = list_of(address, recipe);
    Plan& node = packing->scan.plan;
    node.plan_node_id = INT_MAX;
    node.parallel_safe = true;
    node.targetlist = pack_column(INDEX_VAR);
    node.lefttree = gather->plan.lefttree;
    gather->plan.lefttree = &node;
    gather->plan.targetlist = pack_column(OUTER_VAR);
    return &gather->plan;
  });
}

Packing::~Packing() { plan_->planTree = plain_tree_; }

void Packing::count_as_rows(uint64_t rows) const { executor_->es_processed += rows - 1; }

}  // namespace pgp::pg
