// Adding a row to an index, which needs neither the engine nor the GPU.
#include "pg/base/scratch.h"
#include "pg/index/columns.h"
#include "pg/index/keys.h"
#include "pg/index/method.h"

extern "C" {
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
}

namespace pgp::pg {
namespace {

void add_to(Relation relation, PageBuffer buffer, bool is_new, std::string_view chunk) {
  RowCounts added;
  added.add(head_of(chunk), 1);
  change_page(relation, buffer, is_new, added, [&](Page page) { add_chunk(page, chunk); });
  UnlockReleaseBuffer(buffer);
}

// Adds the chunk to the page. If it does not fit, returns false and sets `free_space`.
bool try_page(Relation relation, BlockNumber page, std::string_view chunk, Size& free_space) {
  const PageBuffer buffer = lock_page(relation, page, BUFFER_LOCK_EXCLUSIVE);
  free_space = PageGetFreeSpace(BufferGetPage(buffer));
  if (free_space < MAXALIGN(chunk.size())) {
    UnlockReleaseBuffer(buffer);
    return false;
  }
  add_to(relation, buffer, false, chunk);
  return true;
}

BlockNumber add_to_new_page(Relation relation, std::string_view chunk) {
  LockRelationForExtension(relation, ExclusiveLock);
  BlockNumber page = read_meta(relation).pages;
  if (kind_of(page) == PageKind::kSummary) UnlockReleaseBuffer(lock_new_page(relation, page++));
  add_to(relation, lock_new_page(relation, page), true, chunk);
  UnlockRelationForExtension(relation, ExclusiveLock);
  return page;
}

// Writes a chunk, and returns its page. Tries the page that this backend used last, then those that
// VACUUM has freed space in, then the index's last.
BlockNumber put(Relation relation, std::string_view chunk) {
  const BlockNumber pages = read_meta(relation).pages;
  // Neither the target block nor the free space map is WAL-logged, so either may name any page.
  const auto holds_rows = [&](BlockNumber page) {
    return page < pages && kind_of(page) == PageKind::kRows;
  };
  const Size needed = MAXALIGN(chunk.size());
  const bool fills_page = chunk.size() == kLargestChunk;
  BlockNumber page = fills_page ? InvalidBlockNumber : RelationGetTargetBlock(relation);
  if (page == InvalidBlockNumber) page = GetPageWithFreeSpace(relation, needed);
  Size free_space = 0;
  while (page != InvalidBlockNumber &&
         !(holds_rows(page) && try_page(relation, page, chunk, free_space))) {
    CHECK_FOR_INTERRUPTS();
    page = RecordAndGetPageWithFreeSpace(relation, page, holds_rows(page) ? free_space : 0, needed);
  }
  if (page == InvalidBlockNumber) {
    const bool fits_last =
        holds_rows(pages - 1) && try_page(relation, pages - 1, chunk, free_space);
    page = fits_last ? pages - 1 : add_to_new_page(relation, chunk);
  }
  if (!fills_page) RelationSetTargetBlock(relation, page);
  return page;
}

}  // namespace

bool patterns_insert(Relation relation, Datum* values, bool* nulls, ItemPointer tid,
                     Relation /*table*/, IndexUniqueCheck /*uniqueness*/, bool /*is_unchanged*/,
                     IndexInfo* info) {
  // ii_AmCache is null at a statement's first row.
  if (std::exchange(info->ii_AmCache, info) == nullptr) prepare_for_new_keys(relation);
  entry_point([&] {
    const Scratch scratch;
    const InContext in_scratch(scratch);
    const NewRow row(relation, check_columns(relation), tid, values, nulls);
    guarded(
        [&] { row.for_each_chunk([&](std::string_view chunk) { return put(relation, chunk); }); });
  });
  return false;
}

}  // namespace pgp::pg
