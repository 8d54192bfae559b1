// Removing dead rows. Every chunk names its row, so the chunks of an insert that broke off go too.
#include "pg/index/method.h"

extern "C" {
#include "commands/vacuum.h"
#include "storage/freespace.h"
}

namespace pgp::pg {
namespace {

void vacuum_page(const IndexVacuumInfo& info, BlockNumber number, IndexBulkDeleteResult& result,
                 IndexBulkDeleteCallback is_dead, void* state) {
  const PageBuffer buffer = lock_page(info.index, number, BUFFER_LOCK_EXCLUSIVE, info.strategy);
  Page page = BufferGetPage(buffer);
  std::array<OffsetNumber, BLCKSZ / sizeof(Chunk)> dead;
  int dead_count = 0;
  RowCounts change;
  const OffsetNumber items = PageGetMaxOffsetNumber(page);
  for (OffsetNumber item = FirstOffsetNumber; item <= items; ++item) {
    const std::string_view chunk = chunk_at(page, item);
    check_chunk(info.index, number, chunk);
    ItemPointerData tid = head_of(chunk).tid;
    if (!is_dead(&tid, state)) continue;
    dead[dead_count++] = item;
    change.add(head_of(chunk), -1);
  }
  if (dead_count > 0) {
    change_page(info.index, buffer, change,
                [&](Page copy) { PageIndexMultiDelete(copy, dead.data(), dead_count); });
  }
  const Size free_space = PageGetFreeSpace(page);
  if (PageGetMaxOffsetNumber(page) == 0) ++result.pages_free;
  UnlockReleaseBuffer(buffer);
  RecordPageWithFreeSpace(info.index, number, free_space);
  result.tuples_removed -= static_cast<double>(change.rows);
}

}  // namespace

// A row never moves, and one that is added from now on is not among the dead.
IndexBulkDeleteResult* patterns_bulkdelete(IndexVacuumInfo* info, IndexBulkDeleteResult* result,
                                           IndexBulkDeleteCallback is_dead, void* state) {
  if (result == nullptr) result = static_cast<IndexBulkDeleteResult*>(palloc0(sizeof(*result)));
  result->pages_free = 0;
  const BlockNumber pages = read_meta(info->index).pages;
  for (BlockNumber page = 0; page < pages; ++page) {
#if PG_VERSION_NUM >= 180000
    vacuum_delay_point(false);
#else
    vacuum_delay_point();
#endif
    if (kind_of(page) == PageKind::kRows) vacuum_page(*info, page, *result, is_dead, state);
  }
  FreeSpaceMapVacuum(info->index);
  return result;
}

IndexBulkDeleteResult* patterns_vacuumcleanup(IndexVacuumInfo* info,
                                              IndexBulkDeleteResult* result) {
  if (info->analyze_only) return result;
  if (result == nullptr) result = static_cast<IndexBulkDeleteResult*>(palloc0(sizeof(*result)));
  const VersionedMeta meta = read_meta(info->index);
  result->num_pages = meta.pages;
  result->num_index_tuples = static_cast<double>(meta.rows);
  return result;
}

}  // namespace pgp::pg
