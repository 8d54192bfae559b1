// The 64-bit keys that stand for the values of filter columns, and the filter that stands for
// conditions on them. Keys are stored in the index, so they must not change.
#pragma once

#include "pg/index/pages.h"

extern "C" {
#include "access/skey.h"
}

namespace pgp::pg {

// Whether a type's keys are in the order of its values. The operator classes of other types name a
// function that hashes them.
bool has_ordered_keys(Oid type);
inline constexpr uint16 kHashSupport = 1;

// `column` counts from 0, and the first filter column is 1.
Key key_of(Relation relation, int column, Datum value, bool is_null);

// The filter passes every row that meets the conditions, and few others unless a collation has
// changed.
index::Filter filter_of(Relation relation, std::span<const ScanKeyData> conditions);

}  // namespace pgp::pg
