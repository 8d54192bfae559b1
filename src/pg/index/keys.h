// The keys that stand for the values of filter columns, and for conditions on them. Keys are
// stored.
#pragma once

#include "pg/index/pages.h"

extern "C" {
#include "access/skey.h"
}

namespace pgp::pg {

// The operator classes of other types name a function that hashes them.
bool has_ordered_keys(Oid type);
inline constexpr uint16 kHashSupport = 1;

// `column` counts from 0, and the first filter column is 1.
Key key_of(Relation relation, int column, Datum value, bool is_null);

// It passes every row that meets the conditions, and few others unless a collation has changed.
index::Filter filter_of(Relation relation, std::span<const ScanKeyData> conditions);

}  // namespace pgp::pg
