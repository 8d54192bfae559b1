// What an index's columns may be, and the row that it stores for their values.
#pragma once

#include "pg/index/feature_column.h"
#include "pg/index/keys.h"

namespace pgp::pg {

// Throws 42804 unless the features come first and only filter columns follow.
FeatureColumn check_columns(Relation relation);

// One row on its way into an index. The row points into the given values and the current memory
// context.
class NewRow {
 public:
  NewRow(Relation relation, const FeatureColumn& features, ItemPointer tid, const Datum* values,
         const bool* nulls);

  // Calls put(chunk), which returns the page that the chunk went to. The first chunk is written
  // last, so that a reader who finds it finds the others too.
  void for_each_chunk(FunctionRef<BlockNumber(std::string_view chunk)> put) const;

 private:
  Chunk head_{};
  std::array<Key, INDEX_MAX_KEYS> keys_;
  size_t key_bytes_;
  std::string_view numbers_;
};

}  // namespace pgp::pg
