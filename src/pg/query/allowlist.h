// The types and compiled functions whose behaviour we know. Call these inside guarded().
#pragma once

#include "pg/base/nodes.h"
#include "pg/query/digest.h"

namespace pgp::pg {

// What a function's result follows, apart from its arguments.
enum class Follows { kNothing, kFormatSettings, kAnything };

// `function` is the row of pg_proc for a function that is not written in SQL.
Follows what_function_follows(HeapTupleData* function);

// Whether values of a type compare by nothing but their bytes, and print by nothing more than the
// format settings. Adds what ALTER TYPE could change to `definitions`.
bool is_known_type(Oid type, Hasher& definitions);

// Whether reading a value of a known type may follow the clock, as the date 'today' does.
bool input_follows_clock(Oid type);

// Adds a catalog's row to the digest, with the transaction that wrote it.
void add_catalog_row(Hasher& hasher, const HeapTupleData* row);

}  // namespace pgp::pg
