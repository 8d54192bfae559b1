// From a table expression's text to a query that is known only to read.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "pg/base/guard.h"

struct ParamListInfoData;
struct Query;

namespace pgp::pg {

// Everything lies in the current memory context.
struct ParsedQuery {
  const char* source;
  Query* query;  // with views and row security policies expanded
  ParamListInfoData* parameters;
};

// Throws 22023 unless `text`, the value of `argument`, is one table's name or one plain query.
ParsedQuery parse_query(std::string_view argument, const std::string& text,
                        std::span<const std::optional<std::string>> parameters);

// Like guarded(), but an error's position points into `source` and not into the caller's statement.
void guarded_in_query(const char* source, FunctionRef<void()> body);

}  // namespace pgp::pg
