// An index scan returns rows in the exact order of its operator, for as long as the executor asks.
//
// The engine's copy of the index has only approximate numbers. One pass over it gives a batch of
// candidates, each with a lower bound on its distance, and a frontier that bounds all other rows.
// The scan reads the candidates from the index's pages in the order of their bounds and measures
// them exactly. A measured row is returned once every remaining bound lies above its distance, so
// that tied rows can come in the order of their places in the table. When the candidates run out,
// the scan asks for a larger batch.
//
// The scan ends early at its ScanControl's radius, and when it has spent its allowance.
#include <functional>

#include "pg/base/scratch.h"
#include "pg/engine/backend.h"
#include "pg/index/candidate_source.h"
#include "pg/index/costs.h"
#include "pg/index/keys.h"
#include "pg/index/method.h"

extern "C" {
#include "access/relscan.h"
#include "access/tableam.h"
#include "pgstat.h"
}

namespace pgp::pg {
namespace {

// A pass copies and sends its filter, in steps that no cancel interrupts.
constexpr size_t kMostRangesInPass = size_t{1} << 18;

class OrderedScan : Immovable {
 public:
  OrderedScan(const IndexScanDescData& scan, RowReader& reader, ScanControl& control)
      : scan_(scan),
        reader_(reader),
        control_(control),
        hints_(scan.numberOfOrderBys > 0 ? ScanHints::of(scan.orderByData->sk_argument) : nullptr),
        allowance_(hints_ != nullptr ? hints_->allowance : control.allowance),
        ordering_(reader.features(), scan.numberOfOrderBys > 0 ? scan.orderByData : nullptr),
        filter_(
            filter_of(scan.indexRelation, {scan.keyData, static_cast<size_t>(scan.numberOfKeys)})),
        source_(reader, ordering_, filter_.coarsened(kMostRangesInPass), control, allowance_,
                hints_),
        candidate_cost_(
            candidate_cost(reader.features().stored_bytes(ordering_.pattern().size()))) {
    if (hints_ == nullptr) return;
    control.range.has_nan = control.range.has_null = false;
    control.range.high = HUGE_VAL;
    if (hints_->returned != nullptr) {
      returned_ = &(*hints_->returned)[RelationGetRelid(scan.indexRelation)];
    }
  }

  std::optional<uint64_t> next_tuple() {
    if (returned_ != nullptr && hints_->replays) {
      return next_ < returned_->size() ? std::optional((*returned_)[next_++]) : std::nullopt;
    }
    if (hints_ != nullptr) control_.range.high = std::min(control_.range.high, hints_->radius);
    const std::optional<Ranked> nearest = next_nearest();
    control_.has_given_up = !nearest && allowance_.is_spent();
    if (!nearest || !control_.wants(nearest->key)) return std::nullopt;
    allowance_.spend(control_.row_cost);
    ++control_.returned;
    control_.last = nearest->key;
    if (returned_ != nullptr) returned_->push_back(nearest->tuple);
    return nearest->tuple;
  }

 private:
  struct Ranked {
    auto place() const { return std::tuple(rank, key.distance, tuple >> 16); }
    bool operator>(const Ranked& other) const {
      return std::pair(place(), offset) > std::pair(other.place(), other.offset);
    }
    // Whether no row with this bound on its distance can come earlier, or tie.
    bool precedes(double bound) const {
      return key.is_error() || (rank < 0 ? bound > -HUGE_VAL : rank == 0 && key.distance < bound);
    }

    int rank;
    OffsetNumber offset;  // in its page; 0 until a tie needs it
    SortKey key;
    uint64_t tuple;
  };

  std::optional<Ranked> next_nearest() {
    for (;;) {
      const bool has_candidate = next_ < candidates_.rows.size();
      std::optional<double> bound =
          has_candidate ? candidates_.rows[next_].least_distance : candidates_.frontier;
      if (bound > control_.range.high) bound.reset();
      if (allowance_.is_spent()) control_.draw_on_reserve(allowance_);
      // A scan that has nothing left to do does not give up.
      if (!bound && ranked_.empty() && std::isfinite(allowance_.left))
        allowance_.left = std::max(allowance_.left, 0.0);
      if (allowance_.is_spent() || (!bound && ranked_.empty())) return std::nullopt;
      if (!ranked_.empty() && (!bound || ranked_[0].precedes(*bound))) {
        if (const std::optional<Ranked> first = take_first()) return first;
      } else if (has_candidate) {
        measure(candidates_.rows[next_++]);
      } else {
        candidates_ = source_.next(candidates_);
        next_ = 0;
      }
    }
  }

  void add(const Ranked& row) {
    ranked_.push_back(row);
    std::ranges::push_heap(ranked_, std::greater<>());
  }

  // An update within a page leaves the index with the row's first place there. Tied rows of one
  // page come by their present places, as they do from the plan that takes over when the scan gives
  // up. Returns nothing if it has only learnt such a place.
  std::optional<Ranked> take_first() {
    std::ranges::pop_heap(ranked_, std::greater<>());
    Ranked first = ranked_.back();
    ranked_.pop_back();
    const bool is_tied = !ranked_.empty() && ranked_[0].place() == first.place();
    if (!is_tied || first.offset != 0 || hints_ != nullptr || first.key.is_error()) return first;
    ItemPointerData tid = tid_of(first.tuple);
    allowance_.spend(fetch_cost());
    if (guarded([&] {
          return table_index_fetch_tuple_check(scan_.heapRelation, &tid, scan_.xs_snapshot,
                                               nullptr);
        })) {
      first.offset = ItemPointerGetOffsetNumber(&tid);
      add(first);
    }
    return std::nullopt;
  }

  void measure(const index::Candidate& candidate) {
    source_.count_use();
    ++control_.measured;
    allowance_.spend(candidate_cost_);
    hints_ != nullptr ? hints_->call.check() : InterruptListener().idle();
    const std::optional<StoredRow> row = reader_.fetch(candidate.page, candidate.handle);
    if (!row || !filter_.passes(row->keys)) return;
    const SortKey key = ordering_.of(*row);
    if (control_.wants(key)) add({control_.rank_of(key), 0, key, tuple_of(candidate.handle)});
  }

  const IndexScanDescData& scan_;
  RowReader& reader_;
  ScanControl& control_;
  ScanHints* hints_;
  Allowance& allowance_;
  Ordering ordering_;
  index::Filter filter_;
  CandidateSource source_;
  double candidate_cost_;
  index::Candidates candidates_{{}, -match::kInfinity};
  size_t next_ = 0;
  Buffer<Ranked> ranked_;  // a heap
  Buffer<uint64_t>* returned_ = nullptr;
};

struct ScanState {
  MemoryContext context;  // which owns this
  RowReader reader;
  ScanControl unlimited{};
  ScanControl* control = &unlimited;
  std::optional<OrderedScan> run{};
};

ScanState& state_of(IndexScanDesc scan) { return *static_cast<ScanState*>(scan->opaque); }

// Under old_snapshot_threshold, VACUUM removes rows that an old snapshot sees. Each removal changes
// the metapage.
void check_snapshot_age([[maybe_unused]] IndexScanDesc scan) {
#if PG_VERSION_NUM < 170000
  if (old_snapshot_threshold < 0) return;
  const PageBuffer buffer = lock_page(scan->indexRelation, kMetaPage, BUFFER_LOCK_SHARE);
  TestForOldSnapshot(scan->xs_snapshot, scan->indexRelation, BufferGetPage(buffer));
  UnlockReleaseBuffer(buffer);
#endif
}

}  // namespace

IndexScanDesc patterns_beginscan(Relation relation, int conditions, int orders) {
  IndexScanDesc scan = RelationGetIndexScan(relation, conditions, orders);
  MemoryContext context =
      AllocSetContextCreateInternal(CurrentMemoryContext, "pg_patterns scan", ALLOCSET_SMALL_SIZES);
  entry_point([&] {
    scan->opaque =
        owned_by(context, std::unique_ptr<ScanState>(new ScanState{context, RowReader(relation)}));
  });
  return scan;
}

void patterns_rescan(IndexScanDesc scan, ScanKey conditions, int /*condition_count*/,
                     ScanKey orders, int /*order_count*/) {
  if (conditions != nullptr) std::copy_n(conditions, scan->numberOfKeys, scan->keyData);
  if (orders != nullptr) std::copy_n(orders, scan->numberOfOrderBys, scan->orderByData);
  ScanState& state = state_of(scan);
  state.run.reset();
  if (ScanControl* control = ScanControl::of(orders)) state.control = control;
}

bool patterns_gettuple(IndexScanDesc scan, ScanDirection /*direction*/) {
  ScanState& state = state_of(scan);
  if (!state.run) {
    // A scan holds tuple ids that VACUUM may free meanwhile. Only an MVCC snapshot is sure not to
    // see the rows that then reuse those ids.
    if (!IsMVCCSnapshot(scan->xs_snapshot) || scan->numberOfOrderBys > 1) {
      elog(ERROR, "a patterns index is scanned under an MVCC snapshot, and by one distance");
    }
    pgstat_count_index_scan(scan->indexRelation);
#if PG_VERSION_NUM >= 180000
    if (scan->instrument != nullptr) ++scan->instrument->nsearches;
#endif
  }
  std::optional<uint64_t> tuple;
  entry_point([&] {
    const BudgetScope charged(backend().resources.host_memory);
    if (!state.run) {
      const Scratch scratch;
      const InContext in_scratch(scratch);
      state.run.emplace(*scan, state.reader, *state.control);
    }
    tuple = state.run->next_tuple();
  });
  check_snapshot_age(scan);
  if (!tuple) return false;
  scan->xs_heaptid = tid_of(*tuple);
  scan->xs_recheck = scan->numberOfKeys > 0;
  scan->xs_recheckorderby = false;
  return true;
}

void patterns_endscan(IndexScanDesc scan) { MemoryContextDelete(state_of(scan).context); }

}  // namespace pgp::pg
