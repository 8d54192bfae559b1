// Adding a row. It needs neither the engine nor the GPU.
#include "pg/base/scratch.h"
#include "pg/index/collations.h"
#include "pg/index/columns.h"
#include "pg/index/method.h"

extern "C" {
#include "nodes/execnodes.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
}

namespace pgp::pg {
namespace {

void add_to(Relation relation, PageBuffer buffer, bool is_new, std::string_view piece) {
  RowCounts added;
  added.add(head_of(piece), 1);
  change_page(relation, buffer, is_new, added, [&](Page page) { add_piece(page, piece); });
  UnlockReleaseBuffer(buffer);
}

// If the piece does not fit, returns false and sets `room`.
bool try_page(Relation relation, BlockNumber page, std::string_view piece, Size& room) {
  const PageBuffer buffer = lock_page(relation, page, BUFFER_LOCK_EXCLUSIVE);
  room = PageGetFreeSpace(BufferGetPage(buffer));
  if (room < MAXALIGN(piece.size())) {
    UnlockReleaseBuffer(buffer);
    return false;
  }
  add_to(relation, buffer, false, piece);
  return true;
}

BlockNumber add_to_new_page(Relation relation, std::string_view piece) {
  LockRelationForExtension(relation, ExclusiveLock);
  BlockNumber page = read_meta(relation).pages;
  if (kind_of(page) == PageKind::kSummary) UnlockReleaseBuffer(lock_new_page(relation, page++));
  add_to(relation, lock_new_page(relation, page), true, piece);
  UnlockRelationForExtension(relation, ExclusiveLock);
  return page;
}

// Tries this backend's last page, those that VACUUM has made room in, and the index's last.
BlockNumber put(Relation relation, std::string_view piece) {
  const BlockNumber pages = read_meta(relation).pages;
  // Neither hint is logged, so either may name any page.
  const auto holds_rows = [&](BlockNumber page) {
    return page < pages && kind_of(page) == PageKind::kRows;
  };
  const Size needed = MAXALIGN(piece.size());
  const bool fills_page = piece.size() == kLargestPiece;
  BlockNumber page = fills_page ? InvalidBlockNumber : RelationGetTargetBlock(relation);
  if (page == InvalidBlockNumber) page = GetPageWithFreeSpace(relation, needed);
  Size room = 0;
  while (page != InvalidBlockNumber &&
         !(holds_rows(page) && try_page(relation, page, piece, room))) {
    CHECK_FOR_INTERRUPTS();
    page = RecordAndGetPageWithFreeSpace(relation, page, holds_rows(page) ? room : 0, needed);
  }
  if (page == InvalidBlockNumber) {
    const bool fits_last = holds_rows(pages - 1) && try_page(relation, pages - 1, piece, room);
    page = fits_last ? pages - 1 : add_to_new_page(relation, piece);
  }
  if (!fills_page) RelationSetTargetBlock(relation, page);
  return page;
}

}  // namespace

bool insert_row(Relation relation, Datum* values, bool* nulls, ItemPointer tid, Relation /*table*/,
                IndexUniqueCheck /*uniqueness*/, bool /*is_unchanged*/, IndexInfo* info) {
  // ii_AmCache is null at a statement's first row.
  if (std::exchange(info->ii_AmCache, info) == nullptr) prepare_for_new_keys(relation);
  entry_point([&] {
    const Scratch scratch;
    const InContext in_scratch(scratch);
    const NewRow row(relation, check_columns(relation), tid, values, nulls);
    guarded(
        [&] { row.for_each_piece([&](std::string_view piece) { return put(relation, piece); }); });
  });
  return false;
}

}  // namespace pgp::pg
