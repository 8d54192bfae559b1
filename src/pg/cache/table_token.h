// Telling whether tables have changed, without triggers and without reading them.
#pragma once

#include <optional>

#include "core/base/function_ref.h"
#include "core/exec/call.h"
#include "pg/base/api.h"
#include "pg/query/digest.h"

namespace pgp::pg {

// Two equal tokens mean that their snapshots see the same rows of the tables, which must be locked.
//
// Pages that the visibility map calls all-visible are covered by the map's own pages, whose log
// position moves whenever a bit is set. For every other page the token lists the visible tuples, by
// position and by the command that wrote them.
//
// `relations` are the OIDs of heaps and of relations without storage. `may_read` is asked, with
// their number so far, before pages are read. Gives nothing if it says no, or if memory is short.
std::optional<Digest> table_token(Call& call, const List* relations,
                                  FunctionRef<bool(double pages)> may_read);

}  // namespace pgp::pg
