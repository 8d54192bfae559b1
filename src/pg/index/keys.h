// The 64-bit keys that stand for the values of filter columns, and the filter that stands for
// conditions on them. Keys are stored in the index, so they must not change.
#pragma once

#include "pg/index/pages.h"

extern "C" {
#include "access/skey.h"
}

namespace pgp::pg {

// Whether key_of() knows the type. The operator classes of other types name a function that hashes
// them.
bool has_own_keys(Oid type);
inline constexpr uint16 kHashSupport = 1;

// `column` counts from 0, and the first filter column is 1.
Key key_of(Relation relation, int column, Datum value, bool is_null);

// The filter passes every row that meets the conditions, and few others unless a collation has
// changed.
index::Filter filter_of(Relation relation, std::span<const ScanKeyData> conditions);

// Under a nondeterministic collation a text's key is the hash of its ICU sort key, which another
// version of ICU may change. Call these inside guarded().

// Stands for the index's nondeterministic collations, in the versions that this server has.
CollationMark collation_mark(Relation relation);

// Whether the column's stored keys are all as this server would make them. `column` counts from 0.
bool has_current_keys(Relation relation, int column);

// Call before adding rows. If the new keys will be of another ICU version than the index's, no scan
// trusts such keys again until a REINDEX.
void prepare_for_new_keys(Relation relation);

}  // namespace pgp::pg
