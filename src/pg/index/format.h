// What an index's pages hold. This is stored data: see docs/internals/index.md before a change.
#pragma once

#include <array>

#include "engine/jobs/index_jobs.h"
#include "pg/base/api.h"

extern "C" {
#include "storage/bufpage.h"
#include "storage/itemptr.h"
}

namespace pgp::pg {

using index::Key;
using index::PageVersion;

inline constexpr uint32 kIndexMagic = 0x5854'4150;
inline constexpr uint32 kIndexFormat = 1;

enum class PageKind : uint32 { kMeta = 1, kSummary, kRows };

// Every page's special space.
struct PageTrailer {
  PageVersion version;
  uint32 checksum;  // of the page's number, its version, and its contents below pd_lower
  PageKind kind;
};

// The metapage comes first. Then come groups, each of a summary page with the versions of the pages
// of rows that follow it. The groups are dealt out in turn to the metapage's branches.
inline constexpr BlockNumber kMetaPage = 0;
inline constexpr BlockNumber kGroupPages = BLCKSZ / sizeof(PageVersion) - 24;

struct Meta {
  uint32 magic;
  uint32 format;
  uint32 keys;
  BlockNumber pages;  // in use. A crash may leave more in the file.
  uint64 rows;
  uint64 incomplete_rows;
  std::array<PageVersion, engine::kIndexBranches> branches;
};

// Follows Meta on the metapage, unless pg_patterns 0.2 built the index: the collation_mark() that
// all of the keys were made under, or 0 if there may be several.
using CollationMark = uint64;

using Summary = std::array<PageVersion, kGroupPages>;

constexpr uint32 group_of(BlockNumber page) { return (page - 1) / (kGroupPages + 1); }
constexpr BlockNumber summary_of(uint32 group) { return 1 + group * (kGroupPages + 1); }
constexpr uint32 branch_of(uint32 group) { return group % engine::kIndexBranches; }
constexpr PageKind kind_of(BlockNumber page) {
  if (page == kMetaPage) return PageKind::kMeta;
  return page == summary_of(group_of(page)) ? PageKind::kSummary : PageKind::kRows;
}

// The header of an item on a page of rows. In a row's first chunk the keys follow, and in every
// chunk some bytes of the row's numbers or bits. A row that is incomplete or has over kMaxFeatures
// numbers stores no such bytes.
struct Chunk {
  uint32 checksum;  // of the rest of the item
  ItemPointerData tid;
  uint16 is_incomplete;  // the features are NULL, or hold one
  uint32 width;
  uint32 offset;     // of its bytes among the row's
  BlockNumber next;  // the page of the chunk that follows, or InvalidBlockNumber
};

// The largest chunk for which the free space map still finds an empty page.
inline constexpr size_t kLargestChunk = BLCKSZ - BLCKSZ / 64 - 64;

static_assert(sizeof(PageTrailer) == 16 && sizeof(Meta) == 2080 && sizeof(Chunk) == 24);

}  // namespace pgp::pg
