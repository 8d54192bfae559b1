// Reading time series.
#pragma once

#include "core/series/coverage.h"
#include "core/series/discovery.h"
#include "core/series/scale.h"
#include "pg/call/sql_call.h"
#include "pg/reader/decoder.h"
#include "pg/types/numbers.h"
#include "pg/types/time_type.h"

namespace pgp::pg {

// A table expression that gives (time, value), (series, time, value, ...) or (series, values[]).
struct SeriesTable {
  // Throws 42804 for any other shape.
  SeriesTable(const Arguments& arguments, std::string_view argument);

  bool has_arrays() const { return !values[0].is_scalar(); }
  bool has_series() const { return expression.columns().size() > 2 || has_arrays(); }
  ValueType time() const;
  // Set if the columns seem to be in another order.
  std::optional<Remark> misplaced_time() const;

  TableExpr expression;
  std::vector<NumberColumn> values;  // the last columns
};

struct SeriesMetadata {
  size_t series_count() const { return names ? names->size() : 1; }

  std::optional<Dictionary> names;
  TimeScale times;
  size_t channels = 0;  // 0 if there are only empty arrays, or none
  size_t longest = 0;
  double largest_magnitude = 0;
  Buffer<series::LengthTally> lengths{};
};

using SeriesInput = Loaded<SeriesMetadata>;

// Throws 22000 for a value that is too large for `scale`.
SeriesInput load_series(SqlCall& call, const SeriesTable& table, series::Scale scale);

// For a call that takes points as evenly spaced: a NOTICE if the input is probably not what windows
// of `length` points need.
void notice_odd_series(SqlCall& call, const SeriesTable& table, const SeriesMetadata& input,
                       size_t length);

// For a call that follows the clock: a NOTICE of series that can have no row, with the reason.
void notice_shortfall(SqlCall& call, const SeriesTable& table, const SeriesMetadata& input,
                      const series::DiscoveryOptions& options, const series::Shortfall& shortfall);

}  // namespace pgp::pg
