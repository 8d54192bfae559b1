// Telling whether tables have changed, without triggers and without reading them.
#pragma once

#include <optional>
#include <span>

#include "core/exec/call.h"
#include "core/memory/buffer.h"
#include "pg/base/api.h"

namespace pgp::pg {

using TableToken = Buffer<uint32_t>;

// Two equal tokens mean that their snapshots see the same rows of the tables, which must be locked.
//
// Pages that the visibility map calls all-visible are covered by the map's own pages, whose log
// position moves whenever a bit is set. For every other page the token lists the visible tuples, by
// position and by the command that wrote them.
//
// Gives nothing if a table is no heap, if memory is short, or if more than `most_pages` pages would
// have to be read.
std::optional<TableToken> table_token(Call& call, std::span<const Oid> relations,
                                      double most_pages);

}  // namespace pgp::pg
