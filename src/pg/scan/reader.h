// Runs a table expression through SPI, under the caller's snapshot and privileges.
#pragma once

#include "core/exec/call.h"
#include "pg/query/table_expr.h"
#include "pg/scan/recording.h"
#include "pg/scan/row_filter.h"
#include "pg/scan/row_sink.h"

namespace pgp::pg {

// Streams the rows into `sink`, and returns how many there were. `filter` may be null, and only
// parallel plans apply it. `recording` may be null too.
//
// If the sink throws engine::StartOver, the query ends in order before that is passed on: at once,
// or when all its rows are recorded.
uint64_t read_rows(Call& call, const TableExpr& table, RowSink& sink, const RowFilterRecipe* filter,
                   Recording* recording);

}  // namespace pgp::pg
