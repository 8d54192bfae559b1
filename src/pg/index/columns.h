// What an index's columns may be, and the row that it stores for their values.
#pragma once

#include "pg/index/feature_column.h"
#include "pg/index/keys.h"

namespace pgp::pg {

// Throws 42804 unless the features come first and only filter columns follow.
FeatureColumn check_columns(Relation relation);

// One row on its way into an index. It points into the values and the current memory context.
class NewRow {
 public:
  NewRow(Relation relation, const FeatureColumn& features, ItemPointer tid, const Datum* values,
         const bool* nulls);

  // Calls put(piece), which returns the page that it went to. The first piece comes last, so that
  // whoever finds it finds the others.
  void for_each_piece(FunctionRef<BlockNumber(std::string_view piece)> put) const;

 private:
  Piece head_{};
  std::array<Key, INDEX_MAX_KEYS> keys_;
  size_t key_bytes_;
  std::string_view numbers_;
};

}  // namespace pgp::pg
