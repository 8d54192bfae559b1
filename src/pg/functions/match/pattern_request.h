// What a call of patternMatch asks.
#pragma once

#include <span>

#include "core/match/nearest.h"
#include "pg/functions/match/example_sink.h"

namespace pgp::pg {

struct PatternRequest {
  // For the rows within `radius`.
  match::PatternQuery query(double radius) const {
    return {options,
            {goal.k, std::min(goal.max_distance, radius)},
            Buffer<double>(pattern),
            !columns.types[0].is_integer()};
  }
  ExampleSink::Options sink_options() const {
    return {.sorts_ids = false, .pattern_width = pattern.size()};
  }
  // Of a decoded row, but for the image of its id.
  size_t row_bytes() const {
    match::Rows rows = FeatureDecoder::make(columns.types, 1, columns.are_bits)->shape();
    rows.width = pattern.size();
    return rows.value_bytes() + sizeof(int64_t);
  }
  // By the planner's estimate.
  size_t expected_bytes() const {
    return static_cast<size_t>(std::min(columns.source.estimated_rows(), 1e12)) * row_bytes();
  }

  const MatchColumns& columns;
  match::MetricOptions options;
  match::Goal goal;
  std::span<const double> pattern;
};

}  // namespace pgp::pg
