// Under a nondeterministic collation a text's key is the hash of its ICU sort key, which another
// version of ICU may change. Call these inside guarded().
#pragma once

#include "pg/index/pages.h"

namespace pgp::pg {

// Stands for the index's nondeterministic collations, in the versions that this server has.
CollationMark collation_mark(Relation relation);

// Whether the column's stored keys are all as this server would make them. `column` counts from 0.
bool has_current_keys(Relation relation, int column);

// Call before adding rows. If the new keys will be of another ICU version than the index's, no scan
// trusts such keys again until a REINDEX.
void prepare_for_new_keys(Relation relation);

}  // namespace pgp::pg
