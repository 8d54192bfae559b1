// The operator <~~>, by which an index serves patternMatch: a row's distance from a packed pattern.
#pragma once

#include "core/match/distance.h"
#include "core/match/feature_table.h"
#include "pg/index/feature_column.h"

namespace pgp::pg {

// A bytea in the current memory context. It never leaves the call.
Datum pack_pattern(const match::MetricOptions& options, std::span<const double> pattern);

class PatternDistance : Immovable {
 public:
  // Throws 22023 unless `packed` holds the bytes of a pack_pattern().
  PatternDistance(const FeatureColumn& features, std::string_view packed);

  const match::MetricOptions& options() const { return options_; }
  std::span<const double> pattern() const { return pattern_; }

  // For a row without NULLs. -Infinity if patternMatch refuses it, so that such a row comes first.
  // NaN if it is no match at any distance.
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
