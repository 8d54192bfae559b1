// CREATE INDEX. Nobody else sees the pages yet, so each is written and logged once.
#include "pg/base/scratch.h"
#include "pg/index/columns.h"
#include "pg/index/method.h"

extern "C" {
#include "access/tableam.h"
#include "access/xloginsert.h"
#include "commands/progress.h"
#include "utils/backend_progress.h"
}

namespace pgp::pg {
namespace {

// Its methods are called inside guarded().
class PageWriter {
 public:
  explicit PageWriter(Relation relation)
      : relation_(relation), strategy_(GetAccessStrategy(BAS_BULKWRITE)), stamp_(new_stamp()) {
    init_metapage(metapage_.data, relation);
    UnlockReleaseBuffer(extend());
  }

  BlockNumber put(std::string_view piece) {
    counts_.add(head_of(piece), 1);
    // A piece that fills a page leaves the other one open for the small ends of wide rows.
    OpenPage& page = piece.size() == kLargestPiece ? full_ : filling_;
    if (page.is_open() && PageGetFreeSpace(page.image.data) < MAXALIGN(piece.size())) close(page);
    if (!page.is_open()) {
      if (kind_of(meta().pages) == PageKind::kSummary) write_summary();
      page.buffer = extend();
      LockBuffer(page.buffer, BUFFER_LOCK_UNLOCK);
      page.number = meta().pages++;
      init_page(page.image.data, PageKind::kRows);
    }
    add_piece(page.image.data, piece);
    return page.number;
  }

  void finish() {
    for (OpenPage* page : {&filling_, &full_}) {
      if (page->is_open()) close(*page);
    }
    meta().rows = counts_.rows;
    meta().incomplete_rows = counts_.incomplete_rows;
    write(lock_new_page(relation_, kMetaPage), metapage_.data);
    FreeAccessStrategy(strategy_);
  }

 private:
  struct OpenPage {
    bool is_open() const { return buffer != InvalidBuffer; }

    PGAlignedBlock image;
    PageBuffer buffer = InvalidBuffer;  // pinned
    BlockNumber number = InvalidBlockNumber;
  };

  Meta& meta() { return contents_of<Meta>(metapage_.data); }

  PageBuffer extend() const {
    return ReadBufferExtended(relation_, MAIN_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, strategy_);
  }

  // All pages get the same stamp, so a summary can be written before its pages. Readers go by the
  // metapage's count of those.
  void write_summary() {
    PGAlignedBlock image;
    init_page(image.data, PageKind::kSummary);
    contents_of<Summary>(image.data).fill(stamp_);
    meta().branches[branch_of(group_of(meta().pages++))] = stamp_;
    write(extend(), image.data);
  }

  void close(OpenPage& page) {
    LockBuffer(page.buffer, BUFFER_LOCK_EXCLUSIVE);
    write(std::exchange(page.buffer, InvalidBuffer), page.image.data);
  }

  void write(PageBuffer buffer, Page image) const {
    seal_page(image, BufferGetBlockNumber(buffer), stamp_);
    START_CRIT_SECTION();
    std::memcpy(BufferGetPage(buffer), image, BLCKSZ);
    MarkBufferDirty(buffer);
    if (RelationNeedsWAL(relation_)) log_newpage_buffer(buffer, true);
    END_CRIT_SECTION();
    UnlockReleaseBuffer(buffer);
  }

  Relation relation_;
  BufferAccessStrategy strategy_;
  Stamp stamp_;
  PGAlignedBlock metapage_;
  OpenPage filling_;
  OpenPage full_;
  RowCounts counts_;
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
      row.for_each_piece([&](std::string_view piece) { return build.writer->put(piece); });
    });
  });
  build.per_row.reset();
  pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, ++build.rows);
}

}  // namespace

IndexBuildResult* build_index(Relation table, Relation relation, IndexInfo* info) {
  auto* result = static_cast<IndexBuildResult*>(palloc0(sizeof(IndexBuildResult)));
  entry_point([&] {
    Build build{check_columns(relation)};
    guarded([&] {
      PageWriter writer(relation);
      build.writer = &writer;
      result->heap_tuples =
          table_index_build_scan(table, relation, info, true, true, add_row, &build, nullptr);
      writer.finish();
    });
    result->index_tuples = static_cast<double>(build.rows);
  });
  return result;
}

// What an unlogged index becomes after a crash.
void build_empty_index(Relation relation) {
  const PageBuffer buffer =
      ReadBufferExtended(relation, INIT_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, nullptr);
  const Stamp stamp = new_stamp();
  START_CRIT_SECTION();
  init_metapage(BufferGetPage(buffer), relation);
  seal_page(BufferGetPage(buffer), kMetaPage, stamp);
  MarkBufferDirty(buffer);
  log_newpage_buffer(buffer, true);
  END_CRIT_SECTION();
  UnlockReleaseBuffer(buffer);
}

}  // namespace pgp::pg
