// Writes the pages of an index that is being built. Nobody else sees them yet, so each is written
// and logged once. These raise PostgreSQL's errors.
#pragma once

#include <span>

#include "pg/index/pages.h"

namespace pgp::pg {

// A build begins by adding the metapage, and ends by writing it once all writers have finished.
void add_metapage(Relation relation);
void write_metapage(Relation relation, PageVersion version, const RowCounts& counts);

// Several writers may work side by side, each on pages of its own. All pages of a build get the
// same version.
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

}  // namespace pgp::pg
