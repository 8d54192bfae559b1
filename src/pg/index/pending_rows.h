// The rows that this backend has inserted into tables, and not yet written to their indexes.
//
// A change of an index's page also changes its summary and the metapage, which all writers share.
// Writing a statement's rows together does that once, and fills new pages whole. Nobody can miss a
// row meanwhile: others see it only after the commit, and this backend only in a later statement.
// So the rows are written before either, and at the end of their own statement.
#pragma once

#include <string_view>

#include "pg/base/guard.h"

namespace pgp::pg {

// For a row of one chunk. Raises PostgreSQL's errors.
void add_pending_row(Relation index, std::string_view chunk);

// For an index that is being built anew, from a table that has those rows.
void drop_pending_rows(Oid index);

}  // namespace pgp::pg
