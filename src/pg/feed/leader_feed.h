// The leader's end of a feed; see engine/jobs/feed.h.
#pragma once

#include "pg/call/sql_call.h"
#include "pg/types/interner.h"

namespace pgp::pg {

bool may_feed(SqlCall& call, const TableExpr& table);

// After the read, in which the leader has not seen so many `rows`. It numbers the values of each
// listed column with that column's interner. If rows were lost, the call starts over.
// No slice of the leader's may lie in the link's ring, which the engine's answer needs.
void take_in_feed(SqlCall& call, uint64_t rows, std::span<Interner* const> listed);

}  // namespace pgp::pg
