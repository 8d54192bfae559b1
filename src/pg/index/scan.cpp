// An index scan returns rows in the exact order of its operator, for as long as the executor asks.
//
// The engine's copy of the index has only approximate numbers. One pass over it gives a batch of
// candidates, each with a lower bound on its distance, and a frontier that bounds all other rows.
// The scan reads the candidates from the index's pages in the order of their bounds and measures
// them exactly. A measured row is returned once no remaining bound lies below its distance. When
// the candidates run out, the scan asks for a larger batch.
#include "pg/base/scratch.h"
#include "pg/index/candidate_source.h"
#include "pg/index/method.h"

extern "C" {
#include "access/relscan.h"
#include "pgstat.h"
}

namespace pgp::pg {
namespace {

// A pass copies and sends its filter, in steps that no cancel interrupts.
constexpr size_t kMostRangesInPass = size_t{1} << 18;

class OrderedScan : Immovable {
 public:
  OrderedScan(const IndexScanDescData& scan, RowReader& reader)
      : reader_(reader),
        hints_(scan.numberOfOrderBys > 0 ? ScanHints::of(scan.orderByData->sk_argument) : nullptr),
        ordering_(reader.features(), scan.numberOfOrderBys > 0 ? scan.orderByData : nullptr),
        filter_(
            filter_of(scan.indexRelation, {scan.keyData, static_cast<size_t>(scan.numberOfKeys)})),
        source_(reader, ordering_, filter_.coarsened(kMostRangesInPass), hints_) {
    if (hints_ != nullptr && hints_->returned) {
      returned_ = &(*hints_->returned)[RelationGetRelid(scan.indexRelation)];
    }
  }

  std::optional<uint64_t> next_tuple() {
    if (returned_ != nullptr && hints_->replays) {
      return next_ < returned_->size() ? std::optional((*returned_)[next_++]) : std::nullopt;
    }
    const std::optional<Ranked> nearest = next_nearest();
    if (!nearest || (hints_ != nullptr && !nearest->key.is_within(hints_->radius))) {
      return std::nullopt;
    }
    if (returned_ != nullptr) returned_->push_back(nearest->tuple);
    return nearest->tuple;
  }

 private:
  struct Ranked {
    SortKey key;
    uint64_t tuple;

    // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 that an ordering is compared with
    auto operator<=>(const Ranked&) const = default;
  };

  std::optional<Ranked> next_nearest() {
    while (hints_ == nullptr || !hints_->has_given_up()) {
      const bool has_candidate = next_ < candidates_.rows.size();
      const std::optional<double> bound =
          has_candidate ? candidates_.rows[next_].least_distance : candidates_.frontier;
      if (!ranked_.empty() && (!bound || ranked_[0].key.is_within(*bound))) {
        std::ranges::pop_heap(ranked_, std::greater<>());
        const Ranked nearest = ranked_.back();
        ranked_.pop_back();
        return nearest;
      }
      if (!bound || (hints_ != nullptr && *bound > hints_->radius)) break;
      if (has_candidate) {
        measure(candidates_.rows[next_++]);
      } else {
        candidates_ = source_.next(candidates_);
        next_ = 0;
      }
    }
    return std::nullopt;
  }

  void measure(const index::Candidate& candidate) {
    source_.count_use();
    if (hints_ != nullptr) {
      hints_->call.check();
      hints_->spend(candidate_cost());
    }
    const std::optional<StoredRow> row = reader_.fetch(candidate.page, candidate.handle);
    if (row && filter_.passes(row->keys)) {
      ranked_.push_back({ordering_.of(*row), tuple_of(candidate.handle)});
      std::ranges::push_heap(ranked_, std::greater<>());
    }
  }

  RowReader& reader_;
  ScanHints* hints_;
  Ordering ordering_;
  index::Filter filter_;
  CandidateSource source_;
  index::Candidates candidates_{{}, -match::kInfinity};
  size_t next_ = 0;
  Buffer<Ranked> ranked_;  // a heap
  Buffer<uint64_t>* returned_ = nullptr;
};

struct ScanState {
  MemoryContext context;  // which owns this
  RowReader reader;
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
  state_of(scan).run.reset();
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
      state.run.emplace(*scan, state.reader);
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
