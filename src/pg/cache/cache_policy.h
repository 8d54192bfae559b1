// Which reads the cache may stand in for.
#pragma once

#include <string>
#include <vector>

#include "pg/query/table_expr.h"

namespace pgp::pg {

// What two reads must share to give the same Input from the same rows.
std::string cache_key(const TableExpr& table, std::string_view layout);

// Whether a second read within one statement would give the same rows.
bool is_stable(const TableExpr& table);

// Whether the rows depend on nothing but the query and the contents of heap tables.
bool depends_only_on_tables(const TableExpr& table);

// The tables and views in the plan, sorted.
std::vector<Oid> relations_of(const TableExpr& table);

}  // namespace pgp::pg
