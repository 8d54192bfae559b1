// CREATE INDEX. The backend and any parallel workers each write the rows that they scan.
#include <span>

#include "pg/base/scratch.h"
#include "pg/index/columns.h"
#include "pg/index/keys.h"
#include "pg/index/method.h"
#include "pg/index/pages.h"
#include "pg/index/pending_rows.h"

extern "C" {
#include "access/parallel.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xloginsert.h"
#include "catalog/index.h"
#include "commands/progress.h"
#include "executor/instrument.h"
#include "storage/lmgr.h"
#include "storage/spin.h"
#include "utils/backend_progress.h"
}

namespace pgp::pg {
namespace {

// Writes the pages of a new index. Nobody else sees them yet, so each is written and logged once.
// Several writers may work side by side, each on pages of its own, and all pages get one version.
class PageWriter {
 public:
  PageWriter(Relation relation, PageVersion version)
      : relation_(relation), strategy_(GetAccessStrategy(BAS_BULKWRITE)), version_(version) {}

  BlockNumber put(std::string_view chunk);
  RowCounts finish();

 private:
  struct OpenPage {
    bool is_open() const { return buffer != InvalidBuffer; }

    PGAlignedBlock image;
    PageBuffer buffer = InvalidBuffer;  // pinned
  };

  void extend();
  bool open_next(OpenPage& page);
  void close(OpenPage& page);

  Relation relation_;
  BufferAccessStrategy strategy_;
  PageVersion version_;
  OpenPage filling_;
  OpenPage full_;
  RowCounts counts_;
  // New pages of the file, which are pinned.
  std::array<PageBuffer, 64> added_{};
  std::span<PageBuffer> unused_;
  uint32 pages_ = 0;
};

void write_metapage(Relation relation, PageVersion version, const RowCounts& counts) {
  PGAlignedBlock image;
  init_metapage(image.data, relation, collation_mark(relation));
  Meta& meta = contents_of<Meta>(image.data);
  meta.pages = RelationGetNumberOfBlocks(relation);
  meta.rows = counts.rows;
  meta.incomplete_rows = counts.incomplete_rows;
  for (uint32 group = 0; summary_of(group) < meta.pages; ++group) {
    meta.branches[branch_of(group)] = version;
  }
  write_page(relation, lock_new_page(relation, kMetaPage), image.data, version);
}

BlockNumber PageWriter::put(std::string_view chunk) {
  counts_.add(head_of(chunk), 1);
  // A chunk that fills a page leaves the other one open for the small ends of wide rows.
  OpenPage& page = chunk.size() == kLargestChunk ? full_ : filling_;
  if (page.is_open() && PageGetFreeSpace(page.image.data) < MAXALIGN(chunk.size())) close(page);
  while (!page.is_open() && !open_next(page)) extend();
  add_chunk(page.image.data, chunk);
  return BufferGetBlockNumber(page.buffer);
}

// Pages that were added to the file but not needed are written as empty ones.
RowCounts PageWriter::finish() {
  if (full_.is_open()) close(full_);
  while (filling_.is_open() || open_next(filling_)) close(filling_);
  FreeAccessStrategy(strategy_);
  return counts_;
}

// Only one process at a time can extend a file, so a large build takes many pages at once.
void PageWriter::extend() {
  uint32 count = 1;
#if PG_VERSION_NUM >= 160000
  count = std::clamp<uint32>(pages_ / 32, 1, added_.size());
  BufferManagerRelation file{};
  file.rel = relation_;
  ExtendBufferedRelBy(file, MAIN_FORKNUM, strategy_, 0, count, added_.data(), &count);
#else
  LockRelationForExtension(relation_, ExclusiveLock);
  added_[0] = ReadBufferExtended(relation_, MAIN_FORKNUM, P_NEW, RBM_NORMAL, strategy_);
  UnlockRelationForExtension(relation_, ExclusiveLock);
#endif
  unused_ = std::span(added_).first(count);
  pages_ += count;
}

// Returns false if no page is left. A summary can be written before its pages, since their version
// is known, and readers go by the metapage's count of them.
bool PageWriter::open_next(OpenPage& page) {
  while (!unused_.empty()) {
    page.buffer = unused_.front();
    unused_ = unused_.subspan(1);
    const PageKind kind = kind_of(BufferGetBlockNumber(page.buffer));
    init_page(page.image.data, kind);
    if (kind == PageKind::kRows) return true;
    contents_of<Summary>(page.image.data).fill(version_);
    close(page);
  }
  return false;
}

void PageWriter::close(OpenPage& page) {
  LockBuffer(page.buffer, BUFFER_LOCK_EXCLUSIVE);
  write_page(relation_, std::exchange(page.buffer, InvalidBuffer), page.image.data, version_);
}

struct Totals {
  void add(const Totals& part) {
    table_rows += part.table_rows;
    counts.rows += part.counts.rows;
    counts.incomplete_rows += part.counts.incomplete_rows;
    has_broken_hot_chain = has_broken_hot_chain || part.has_broken_hot_chain;
  }

  double table_rows = 0;
  RowCounts counts{};
  bool has_broken_hot_chain = false;
};

// The state of a parallel build, which lies in shared memory beside the scan of the table.
struct SharedBuild {
  static constexpr uint64 kKey = 1;
  static constexpr uint64 kScanKey = 2;
  static constexpr uint64 kUsageKey = 3;

  Oid table;
  Oid index;
  bool is_concurrent;
  PageVersion version;
  slock_t mutex{};
  Totals of_workers{};
};

// What a worker has read and logged, for the leader's statistics.
struct WorkerUsage {
  BufferUsage buffers;
  WalUsage wal;
};

struct Build {
  FeatureColumn features;
  PageWriter* writer = nullptr;
  Scratch per_row{};
  int64 rows = 0;
};

void add_row(Relation relation, ItemPointer tid, Datum* values, bool* nulls, bool /*is_alive*/,
             void* state) {
  Build& build = *static_cast<Build*>(state);
  entry_point([&] {
    const InContext in_row(build.per_row);
    const NewRow row(relation, build.features, tid, values, nulls);
    guarded([&] {
      row.for_each_chunk([&](std::string_view chunk) { return build.writer->put(chunk); });
    });
  });
  build.per_row.reset();
  if (IsParallelWorker()) return;
  pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, ++build.rows);
}

TableScanDesc join_table_scan(Relation table, ParallelTableScanDesc shared) {
#if PG_VERSION_NUM >= 190000
  return table_beginscan_parallel(table, shared, SO_NONE);
#else
  return table_beginscan_parallel(table, shared);
#endif
}

// Writes what this process gets of a `shared` scan, or else the whole table.
Totals write_rows(Relation table, Relation relation, IndexInfo* info, PageVersion version,
                  ParallelTableScanDesc shared) {
  Totals totals;
  entry_point([&] {
    Build build{check_columns(relation)};
    guarded([&] {
      PageWriter writer(relation, version);
      build.writer = &writer;
      TableScanDesc scan = shared != nullptr ? join_table_scan(table, shared) : nullptr;
      totals.table_rows = table_index_build_scan(table, relation, info, true, !IsParallelWorker(),
                                                 add_row, &build, scan);
      totals.counts = writer.finish();
    });
  });
  totals.has_broken_hot_chain = info->ii_BrokenHotChain;
  return totals;
}

Totals write_rows_in_parallel(Relation table, Relation relation, IndexInfo* info,
                              PageVersion version, int workers) {
  EnterParallelMode();
  ParallelContext* context =
      CreateParallelContext("$libdir/pg_patterns", "pgp_build_index_part", workers);
  // As in PostgreSQL's own builds, only a concurrent one leaves out what it cannot see.
  Snapshot snapshot =
      info->ii_Concurrent ? RegisterSnapshot(GetTransactionSnapshot()) : SnapshotAny;
  const Size scan_bytes = table_parallelscan_estimate(table, snapshot);
  shm_toc_estimate_chunk(&context->estimator, sizeof(SharedBuild));
  shm_toc_estimate_chunk(&context->estimator, scan_bytes);
  shm_toc_estimate_chunk(&context->estimator, workers * sizeof(WorkerUsage));
  shm_toc_estimate_keys(&context->estimator, 3);
  InitializeParallelDSM(context);
  auto* build = new (shm_toc_allocate(context->toc, sizeof(SharedBuild))) SharedBuild{
      RelationGetRelid(table), RelationGetRelid(relation), info->ii_Concurrent, version};
  SpinLockInit(&build->mutex);
  auto* scan = static_cast<ParallelTableScanDesc>(shm_toc_allocate(context->toc, scan_bytes));
  table_parallelscan_initialize(table, scan, snapshot);
  shm_toc_insert(context->toc, SharedBuild::kKey, build);
  shm_toc_insert(context->toc, SharedBuild::kScanKey, scan);

  auto* usage =
      static_cast<WorkerUsage*>(shm_toc_allocate(context->toc, workers * sizeof(WorkerUsage)));
  shm_toc_insert(context->toc, SharedBuild::kUsageKey, usage);
  LaunchParallelWorkers(context);
  Totals totals = write_rows(table, relation, info, version, scan);
  WaitForParallelWorkersToFinish(context);
  totals.add(build->of_workers);
  for (WorkerUsage& each : std::span(usage, context->nworkers_launched))
    InstrAccumParallelQuery(&each.buffers, &each.wal);
  if (info->ii_Concurrent) UnregisterSnapshot(snapshot);
  DestroyParallelContext(context);
  ExitParallelMode();
  return totals;
}

}  // namespace

// A parallel worker's entry point. The asm label gives the function a name that the worker can look
// up.
__attribute__((visibility("default"))) void build_index_part(
    dsm_segment* segment, shm_toc* contents) asm("pgp_build_index_part");

void build_index_part(dsm_segment* /*segment*/, shm_toc* contents) {
  auto* build = static_cast<SharedBuild*>(shm_toc_lookup(contents, SharedBuild::kKey, false));
  void* scan = shm_toc_lookup(contents, SharedBuild::kScanKey, false);
  // A worker takes the same locks as the leader holds.
  const LOCKMODE on_table = build->is_concurrent ? ShareUpdateExclusiveLock : ShareLock;
  const LOCKMODE on_index = build->is_concurrent ? RowExclusiveLock : AccessExclusiveLock;
  Relation table = table_open(build->table, on_table);
  Relation relation = index_open(build->index, on_index);
  IndexInfo* info = BuildIndexInfo(relation);
  info->ii_Concurrent = build->is_concurrent;
  InstrStartParallelQuery();
  const Totals own =
      write_rows(table, relation, info, build->version, static_cast<ParallelTableScanDesc>(scan));
  WorkerUsage& usage = static_cast<WorkerUsage*>(
      shm_toc_lookup(contents, SharedBuild::kUsageKey, false))[ParallelWorkerNumber];
  InstrEndParallelQuery(&usage.buffers, &usage.wal);
  SpinLockAcquire(&build->mutex);
  build->of_workers.add(own);
  SpinLockRelease(&build->mutex);
  index_close(relation, on_index);
  table_close(table, on_table);
}

IndexBuildResult* patterns_build(Relation table, Relation relation, IndexInfo* info) {
  entry_point([&] { check_columns(relation); });
  drop_pending_rows(RelationGetRelid(relation));
  const PageVersion version = new_version();
  // TRUNCATE also builds an index, of an empty table, whose parallel_workers setting would
  // otherwise start workers.
  const int workers =
      RelationGetNumberOfBlocks(table) == 0
          ? 0
          : plan_create_index_workers(RelationGetRelid(table), RelationGetRelid(relation));
  // The metapage is added first, and written once all writers have finished.
  UnlockReleaseBuffer(lock_new_page(relation, kMetaPage));
  const Totals totals = workers > 0
                            ? write_rows_in_parallel(table, relation, info, version, workers)
                            : write_rows(table, relation, info, version, nullptr);
  write_metapage(relation, version, totals.counts);
  info->ii_BrokenHotChain = totals.has_broken_hot_chain;
  auto* result = static_cast<IndexBuildResult*>(palloc0(sizeof(IndexBuildResult)));
  result->heap_tuples = totals.table_rows;
  result->index_tuples = static_cast<double>(totals.counts.rows);
  return result;
}

// What an unlogged index becomes after a crash.
void patterns_buildempty(Relation relation) {
  const PageBuffer buffer =
      ReadBufferExtended(relation, INIT_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, nullptr);
  const PageVersion version = new_version();
  const CollationMark collations = collation_mark(relation);
  START_CRIT_SECTION();
  init_metapage(BufferGetPage(buffer), relation, collations);
  seal_page(BufferGetPage(buffer), kMetaPage, version);
  MarkBufferDirty(buffer);
  log_newpage_buffer(buffer, true);
  END_CRIT_SECTION();
  UnlockReleaseBuffer(buffer);
}

}  // namespace pgp::pg
