// From a table expression's text to an SPI plan of a query that is known only to read.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "pg/base/guard.h"

namespace pgp::pg {

// Parallel workers mix the rows, so a query whose order shows in the result runs without them.
enum class RowOrder { kAny, kAsGiven };

// A table expression as the caller wrote it.
struct QueryText {
  std::string_view argument;
  std::string_view text;
  std::optional<Datum> parameters;  // a text[]
  RowOrder order = RowOrder::kAny;
};

// Throws 22023 unless the text is one table's name or one plain query. The parameters become
// constants, so that the plan is made for their values. They lie in `lasting`, which must outlive
// the plan; free that with SPI_freeplan().
SPIPlanPtr parse_query(const QueryText& query, MemoryContext lasting);

// The type of each parameter up to the highest that is used; InvalidOid for one that is not. The
// result lies in the current memory context.
std::span<const Oid> parameter_types(const QueryText& query);

// The query that a table expression stands for, whatever its parameters. Throws as parse_query()
// does for its form. The result lies in the current memory context.
const char* checked_source(std::string_view written);

// Whether the text names this table without a schema. May raise a syntax error.
bool names_table(std::string_view written, const char* table);

// Like guarded(), but an error's position points into `source` and not into the caller's statement.
void guarded_in_query(const char* source, FunctionRef<void()> body);

}  // namespace pgp::pg
