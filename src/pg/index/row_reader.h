// Reading an index's rows. No page stays locked or pinned between two steps.
#pragma once

#include "pg/index/columns.h"

namespace pgp::pg {

// A row's tuple id and, in the lowest bits, the item that held its first chunk when it was read.
using RowHandle = uint64_t;

constexpr uint64_t tuple_of(RowHandle handle) { return handle >> 16; }
ItemPointerData tid_of(uint64_t tuple);

// A row as the index holds it, valid until the reader's next step.
struct StoredRow {
  RowHandle handle;
  bool is_incomplete;
  const Key* keys;
  NumberRun numbers;  // only their count, if they are too many
};

class RowReader : Immovable {
 public:
  explicit RowReader(Relation relation) : relation_(relation), features_(check_columns(relation)) {}

  Relation relation() const { return relation_; }
  const FeatureColumn& features() const { return features_; }

  // A strategy for reading all of an index without crowding other pages out of the shared buffers.
  // It lies in the current memory context.
  static BufferAccessStrategy strategy_for(const Meta& meta);

  // Visits the rows that begin in a page of rows, and returns the page's version.
  PageVersion for_each_row(BlockNumber page, BufferAccessStrategy strategy,
                           FunctionRef<void(const StoredRow&)> visit);

  // Visits rows on pages from all over the index. take(row) returns whether the row counts; a few
  // of each page do, and the visits end after so many `pages` with any.
  static constexpr size_t kSampledOfPage = 4;
  void for_each_sampled_row(const Meta& meta, size_t pages,
                            FunctionRef<bool(const StoredRow&)> take);

  // Nothing if VACUUM has removed the row.
  std::optional<StoredRow> fetch(BlockNumber page, RowHandle handle);

 private:
  // Copies the chunk to chunk_. Empty if the page does not have it.
  std::string_view find_chunk(BlockNumber page, uint64_t tuple, uint32 offset, OffsetNumber hint);
  std::optional<StoredRow> assemble(BlockNumber page, OffsetNumber item, std::string_view first);

  Relation relation_;
  FeatureColumn features_;
  PGAlignedBlock page_;
  PGAlignedBlock chunk_;
  Buffer<char> wide_row_;
};

}  // namespace pgp::pg
