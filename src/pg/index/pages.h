// Reading, checking and changing an index's pages. Call these inside guarded().
#pragma once

#include <string_view>

#include "core/base/function_ref.h"
#include "pg/index/format.h"

extern "C" {
#include "storage/bufmgr.h"
}

namespace pgp::pg {

// PostgreSQL's Buffer, which ours hides.
using PageBuffer = ::Buffer;
// An int before version 19.
using LockMode = decltype(BUFFER_LOCK_SHARE);

[[noreturn]] void report_damage(Relation relation, BlockNumber page);

// Pins and locks a page, and checks all of it but its chunks.
PageBuffer lock_page(Relation relation, BlockNumber page, LockMode mode,
                     BufferAccessStrategy strategy = nullptr);
// Adds a page to the file, or takes one that a crash has left there. The page is locked, and not
// checked.
PageBuffer lock_new_page(Relation relation, BlockNumber page,
                         BufferAccessStrategy strategy = nullptr);

inline PageTrailer& trailer_of(Page page) {
  return *reinterpret_cast<PageTrailer*>(page + BLCKSZ - sizeof(PageTrailer));
}
template <class Contents>
Contents& contents_of(Page page) {
  return *reinterpret_cast<Contents*>(PageGetContents(page));
}

struct VersionedMeta : Meta {
  PageVersion version;
  CollationMark collations;
};
VersionedMeta read_meta(Relation relation);
// Sets the CollationMark to 0, for good.
void clear_collation_mark(Relation relation);

// The bytes of an item. check_chunk() has yet to check them.
std::string_view chunk_at(Page page, OffsetNumber item);
inline const Chunk& head_of(std::string_view chunk) {
  return *reinterpret_cast<const Chunk*>(chunk.data());
}
uint32 checksum_of(std::string_view chunk);
void check_chunk(Relation relation, BlockNumber page, std::string_view chunk);
void add_chunk(Page page, std::string_view chunk);

PageVersion new_version();
void init_page(Page page, PageKind kind);
void init_metapage(Page page, Relation relation, CollationMark collations);
// Sets a page's version and checksum. Call after each change.
void seal_page(Page page, BlockNumber number, PageVersion version);

struct RowCounts {
  void add(const Chunk& chunk, int64 sign) {
    if (chunk.offset != 0) return;
    rows += sign;
    incomplete_rows += chunk.is_incomplete != 0 ? sign : 0;
  }

  int64 rows = 0;
  int64 incomplete_rows = 0;
};

// Runs change(page) on a locked page of rows, and gives that page, its summary and the metapage a
// new version, all in one WAL record.
void change_page(Relation relation, PageBuffer buffer, const RowCounts& added,
                 FunctionRef<void(Page)> change);

// Writes and logs a whole page, and releases its buffer, which must be locked.
void write_page(Relation relation, PageBuffer buffer, Page image, PageVersion version);

// Adds pages of rows after the index's last, within one group. Needs the extension lock.
void append_pages(Relation relation, BlockNumber first, std::span<PGAlignedBlock> images,
                  const RowCounts& added);

}  // namespace pgp::pg
