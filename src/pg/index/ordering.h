// What a scan orders by: the exact value of its operator for each stored row.
#pragma once

#include "core/match/distance.h"
#include "core/match/feature_table.h"
#include "pg/index/columns.h"
#include "pg/index/row_reader.h"

namespace pgp::pg {

// The operator <~~>, by which an index serves patternMatch: a row's distance from a packed pattern.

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

// A distance, as an operator gives it.
struct SortKey {
  enum class Kind : uint8_t { kNumber, kNan, kNull };

  static SortKey of(double value) {
    return std::isnan(value) ? SortKey{Kind::kNan} : SortKey{.distance = value};
  }
  // Whether the operator may raise an error for the row.
  bool is_error() const { return distance == -match::kInfinity; }

  Kind kind = Kind::kNumber;
  double distance = match::kInfinity;
};

class Ordering : Immovable {
 public:
  // With no key, or with NULL as its argument, every distance is NULL.
  Ordering(const FeatureColumn& features, const ScanKeyData* key);

  // Empty if the search cannot use a copy, as without a pattern.
  std::span<const double> pattern() const { return pattern_; }
  const match::MetricOptions& options() const { return options_; }
  index::Precision precision() const {
    return own_ ? index::Precision::kDouble : index::Precision::kSingle;
  }

  // A row for which the operator would raise an error comes first. The executor then raises it, if
  // the query selects that row.
  SortKey of(const StoredRow& row);

 private:
  double ask_pgvector(const NumberRun& row);

  FeatureColumn features_;
  match::MetricOptions options_;
  Buffer<double> pattern_;
  std::optional<PatternDistance> own_;
  // pgvector's operator, and its two arguments.
  FmgrInfo* function_ = nullptr;
  size_t width_ = 0;
  Buffer<char> argument_;
  Buffer<char> row_;
};

}  // namespace pgp::pg
