// Reading time series.
#pragma once

#include "core/series/coverage.h"
#include "core/series/scale.h"
#include "pg/call/sql_call.h"
#include "pg/reader/decoder.h"
#include "pg/types/numbers.h"
#include "pg/types/time_type.h"

namespace pgp::pg {

// A table expression that gives (time, value), (series, time, value) or (series, values[]).
struct SeriesTable {
  // Throws 42804 for any other shape.
  SeriesTable(const Arguments& arguments, std::string_view argument);

  bool has_series() const { return expression.columns().size() == 3 || !values.is_scalar(); }

  TableExpr expression;
  NumberColumn values;  // the last column
};

struct SeriesMetadata {
  std::optional<Dictionary> names;
  TimeScale times;
  size_t longest = 0;
  double largest_magnitude = 0;
  Buffer<series::LengthTally> lengths{};
};

using SeriesInput = Loaded<SeriesMetadata>;

// For windows of `length` points, with a NOTICE if the input is probably not what they need. Throws
// 22000 for a value that is too large for `scale`.
SeriesInput load_series(SqlCall& call, const SeriesTable& table, series::Scale scale,
                        size_t length);

}  // namespace pgp::pg
