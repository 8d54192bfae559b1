// Reading, checking and changing an index's pages. Call these inside guarded().
#pragma once

#include <string_view>

#include "core/base/function_ref.h"
#include "pg/index/format.h"

extern "C" {
#include "storage/bufmgr.h"
#include "utils/rel.h"
}

namespace pgp::pg {

// PostgreSQL's Buffer, which ours hides.
using PageBuffer = ::Buffer;

[[noreturn]] void report_damage(Relation relation, BlockNumber page);

// Pins and locks a page, and checks all of it but its pieces.
PageBuffer lock_page(Relation relation, BlockNumber page, int mode,
                     BufferAccessStrategy strategy = nullptr);
// Adds a page to the file, or takes one that a crash has left there. It is locked, and not checked.
PageBuffer lock_new_page(Relation relation, BlockNumber page,
                         BufferAccessStrategy strategy = nullptr);

inline PageTrailer& trailer_of(Page page) {
  return *reinterpret_cast<PageTrailer*>(page + BLCKSZ - sizeof(PageTrailer));
}
template <class Contents>
Contents& contents_of(Page page) {
  return *reinterpret_cast<Contents*>(PageGetContents(page));
}

struct StampedMeta : Meta {
  PageVersion stamp;
  CollationMark collations;
};
StampedMeta read_meta(Relation relation);
// Sets the CollationMark to 0, for good.
void clear_collation_mark(Relation relation);

// The whole item, which check_piece() has yet to check.
std::string_view piece_at(Page page, OffsetNumber item);
inline const Piece& head_of(std::string_view piece) {
  return *reinterpret_cast<const Piece*>(piece.data());
}
uint32 checksum_of(std::string_view piece);
void check_piece(Relation relation, BlockNumber page, std::string_view piece);
void add_piece(Page page, std::string_view piece);

PageVersion new_stamp();
void init_page(Page page, PageKind kind);
void init_metapage(Page page, Relation relation, CollationMark collations);
// After each change.
void seal_page(Page page, BlockNumber number, PageVersion stamp);

struct RowCounts {
  void add(const Piece& piece, int64 sign) {
    if (piece.offset != 0) return;
    rows += sign;
    incomplete_rows += piece.is_incomplete != 0 ? sign : 0;
  }

  int64 rows = 0;
  int64 incomplete_rows = 0;
};

// Runs change(page) on a locked page of rows, and stamps that page, its summary and the metapage,
// all in one WAL record. With `is_new` it is the page after the last.
void change_page(Relation relation, PageBuffer buffer, bool is_new, const RowCounts& added,
                 FunctionRef<void(Page)> change);

}  // namespace pgp::pg
