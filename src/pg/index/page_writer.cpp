#include "pg/index/page_writer.h"

#include "pg/index/collations.h"

extern "C" {
#include "access/xloginsert.h"
#include "storage/lmgr.h"
}

namespace pgp::pg {
namespace {

// Writes and logs a whole page, and releases its buffer, which must be locked.
void write(Relation relation, PageBuffer buffer, Page image, PageVersion version) {
  seal_page(image, BufferGetBlockNumber(buffer), version);
  START_CRIT_SECTION();
  std::memcpy(BufferGetPage(buffer), image, BLCKSZ);
  MarkBufferDirty(buffer);
  if (RelationNeedsWAL(relation)) log_newpage_buffer(buffer, true);
  END_CRIT_SECTION();
  UnlockReleaseBuffer(buffer);
}

}  // namespace

void add_metapage(Relation relation) { UnlockReleaseBuffer(lock_new_page(relation, kMetaPage)); }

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
  write(relation, lock_new_page(relation, kMetaPage), image.data, version);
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
  write(relation_, std::exchange(page.buffer, InvalidBuffer), page.image.data, version_);
}

}  // namespace pgp::pg
