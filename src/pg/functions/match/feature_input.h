// Reading the rows of a matching function: (id, [label or target,] feature, ...).
#pragma once

#include "pg/functions/match/columns.h"
#include "pg/functions/match/match_results.h"
#include "pg/reader/reader.h"

namespace pgp::pg {

using FeatureRows = Loaded<FeatureMetadata>;

// For SqlCall::load().
std::string layout_of(const MatchColumns& columns, const FeatureOptions& options);
Roles roles_of(const MatchColumns& columns, const FeatureOptions& options);

// A NOTICE for each nominal column that has a text such as [1,2,3].
void notice_vector_texts(SqlCall& call, const MatchColumns& columns, const Decoded& decoded);
FeatureRows build_features(SqlCall& call, const MatchColumns& columns, Decoded decoded,
                           const FeatureOptions& options);

// What a call of patternMatch asks.
struct PatternRequest {
  // For the rows within `radius`.
  match::PatternQuery query(double radius) const {
    return {options,
            {goal.k, std::min(goal.max_distance, radius)},
            Buffer<double>(pattern),
            !columns.types[0].is_integer()};
  }
  FeatureOptions layout() const { return {.sorts_ids = false, .pattern_width = pattern.size()}; }

  const MatchColumns& columns;
  match::MetricOptions options;
  match::Goal goal;
  std::span<const double> pattern;
};

// The table's rows, as far as the cache holds or will keep them. The engine searches the others as
// they arrive and drops them, and `results` gets their matches.
FeatureRows load_or_stream(SqlCall& call, const PatternRequest& request, MatchResults& results);

}  // namespace pgp::pg
