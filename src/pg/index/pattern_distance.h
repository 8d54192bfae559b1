// The operator <~~>, by which an index serves patternMatch: a row's distance from a packed pattern.
#pragma once

#include "core/match/distance.h"
#include "core/match/feature_table.h"
#include "pg/index/columns.h"

namespace pgp::pg {

// The operator's right argument: a bytea in the current memory context, which is never stored.
Datum pack_pattern(const match::MetricOptions& options, std::span<const double> pattern);

class PatternDistance : Immovable {
 public:
  // Throws 22023 unless `packed` holds the bytes of a pack_pattern().
  PatternDistance(const FeatureColumn& features, std::string_view packed);

  const match::MetricOptions& options() const { return options_; }
  std::span<const double> pattern() const { return pattern_; }

  // The distance of a row without NULLs. -Infinity if patternMatch refuses the row, so that it
  // comes first, and NaN if the row is no match at any distance.
  double of(const NumberRun& row);

 private:
  match::Rows row_view() const;

  FeatureColumn features_;
  match::MetricOptions options_;
  Buffer<double> pattern_;
  match::PatternRows query_;
  Buffer<double> row_;  // or floats, or bits
  match::Space space_;
  match::DistanceComputer computer_;
};

}  // namespace pgp::pg
