#include "pg/index/insert.h"

#include "pg/base/scratch.h"
#include "pg/index/columns.h"
#include "pg/index/keys.h"
#include "pg/index/method.h"
#include "pg/index/pending_rows.h"

extern "C" {
#include "catalog/pg_am.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
}

namespace pgp::pg {
namespace {

using Chunks = std::span<const std::string_view>;

// The first chunks that fit the page.
Chunks fitting(Page page, Chunks chunks) {
  size_t free_space = PageGetExactFreeSpace(page);
  size_t count = 0;
  for (; count < chunks.size(); ++count) {
    const size_t needed = MAXALIGN(chunks[count].size()) + sizeof(ItemIdData);
    if (needed > free_space) break;
    free_space -= needed;
  }
  return chunks.first(count);
}

void count_rows(Chunks chunks, RowCounts& counts) {
  for (const std::string_view chunk : chunks) counts.add(head_of(chunk), 1);
}

// Returns how many of the chunks the page has taken. If none, `free_space` is what it has.
size_t add_to_page(Relation relation, BlockNumber number, Chunks chunks, Size& free_space) {
  const PageBuffer buffer = lock_page(relation, number, BUFFER_LOCK_EXCLUSIVE);
  free_space = PageGetFreeSpace(BufferGetPage(buffer));
  chunks = fitting(BufferGetPage(buffer), chunks);
  RowCounts added;
  count_rows(chunks, added);
  if (!chunks.empty()) {
    change_page(relation, buffer, added, [&](Page page) {
      for (const std::string_view chunk : chunks) add_chunk(page, chunk);
    });
  }
  UnlockReleaseBuffer(buffer);
  return chunks.size();
}

// The pages are made before the lock is taken, since only one writer at a time can add pages.
Placed add_to_new_pages(Relation relation, Chunks chunks) {
  constexpr size_t kMostPages = 20;
  std::array<PGAlignedBlock, kMostPages> images;
  std::array<Chunks, kMostPages> contents;
  size_t pages = 0;
  for (; pages < kMostPages && !chunks.empty(); chunks = chunks.subspan(contents[pages++].size())) {
    init_page(images[pages].data, PageKind::kRows);
    contents[pages] = fitting(images[pages].data, chunks);
    for (const std::string_view chunk : contents[pages]) add_chunk(images[pages].data, chunk);
  }

  LockRelationForExtension(relation, ExclusiveLock);
  BlockNumber first = read_meta(relation).pages;
  if (kind_of(first) == PageKind::kSummary) UnlockReleaseBuffer(lock_new_page(relation, first++));
  pages = std::min<size_t>(pages, summary_of(group_of(first) + 1) - first);
  Placed placed{0, static_cast<BlockNumber>(first + pages - 1)};
  RowCounts added;
  for (const Chunks own : std::span(contents).first(pages)) {
    placed.count += own.size();
    count_rows(own, added);
  }
  append_pages(relation, first, std::span(images).first(pages), added);
  UnlockRelationForExtension(relation, ExclusiveLock);
  return placed;
}

// Only a heap's row that is sure to stay until its transaction ends can wait for the index. The
// place of one that ON CONFLICT takes back may go to another row at once.
bool can_wait(Relation table, ItemPointer tid) {
  if (table->rd_rel->relam != HEAP_TABLE_AM_OID) return false;
  const PageBuffer buffer = ReadBuffer(table, ItemPointerGetBlockNumber(tid));
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  Page page = BufferGetPage(buffer);
  ItemId item = PageGetItemId(page, ItemPointerGetOffsetNumber(tid));
  auto* row = reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item));
  const bool stays = ItemIdIsNormal(item) && !HeapTupleHeaderIsSpeculative(row) &&
                     TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(row));
  UnlockReleaseBuffer(buffer);
  return stays;
}

}  // namespace

// Tries the page that this backend used last, then those that VACUUM has freed space in, then the
// index's last.
Placed put_chunks(Relation relation, Chunks chunks) {
  const BlockNumber pages = read_meta(relation).pages;
  const Size needed = MAXALIGN(chunks[0].size());
  const bool fills_page = chunks[0].size() == kLargestChunk;
  Placed placed{0, fills_page ? InvalidBlockNumber : RelationGetTargetBlock(relation)};
  Size free_space = 0;
  const auto try_page = [&] {
    // Neither the target block nor the free space map is WAL-logged, so either may name any page.
    const bool holds_rows = placed.page < pages && kind_of(placed.page) == PageKind::kRows;
    free_space = 0;
    placed.count = holds_rows ? add_to_page(relation, placed.page, chunks, free_space) : 0;
    return placed.count > 0;
  };
  if (placed.page == InvalidBlockNumber) placed.page = GetPageWithFreeSpace(relation, needed);
  while (placed.page != InvalidBlockNumber && !try_page()) {
    CHECK_FOR_INTERRUPTS();
    placed.page = RecordAndGetPageWithFreeSpace(relation, placed.page, free_space, needed);
  }
  if (placed.count == 0) placed.page = pages - 1;
  if (placed.count == 0 && !try_page()) placed = add_to_new_pages(relation, chunks);
  if (!fills_page) RelationSetTargetBlock(relation, placed.page);
  return placed;
}

void check_for_missed_rows(Relation relation) {
  CheckForSerializableConflictIn(relation, nullptr, InvalidBlockNumber);
}

bool patterns_insert(Relation relation, Datum* values, bool* nulls, ItemPointer tid, Relation table,
                     IndexUniqueCheck /*uniqueness*/, bool /*is_unchanged*/, IndexInfo* info) {
  entry_point([&] {
    // ii_AmCache is null at a statement's first row.
    if (info->ii_AmCache == nullptr) {
      guarded([&] { prepare_for_new_keys(relation); });
      info->ii_AmCache =
          owned_by(info->ii_Context, std::make_unique<FeatureColumn>(check_columns(relation)));
    }
    const Scratch scratch;
    const InContext in_scratch(scratch);
    const NewRow row(relation, *static_cast<FeatureColumn*>(info->ii_AmCache), tid, values, nulls);
    guarded([&] {
      // A chunk of a wide row must know the page of the next.
      const bool waits = row.is_one_chunk() && can_wait(table, tid);
      row.for_each_chunk([&](std::string_view chunk) {
        if (waits) add_pending_row(relation, chunk);
        return waits ? InvalidBlockNumber : put_chunks(relation, {&chunk, 1}).page;
      });
      if (!waits) check_for_missed_rows(relation);
    });
  });
  return false;
}

}  // namespace pgp::pg
