// What a search is asked: the rows, the queries, the goal, and the metric as fitted on the rows.
#pragma once

#include <span>
#include <vector>

#include "core/exec/call.h"
#include "core/match/feature_table.h"
#include "core/match/metric.h"

namespace pgp::match {

// A metric with everything that is fitted on the searched rows.

struct ColumnFit {
  double fill = 0;  // stands for a missing value; NaN to leave it missing
  double shift = 0;
  // Halving large values keeps every difference finite. Tiny ones would lose their last bit to it.
  double factor = 1;
  double spread = 1;  // times the factor; infinite for a feature that adds nothing to a distance
  double noise = 0;   // a value this near to `shift` counts as equal to it

  PGP_HOST_DEVICE double filled(double value) const {
    if (value != value) return fill;
    return fabs(value - shift) <= noise ? shift : value;
  }
  PGP_HOST_DEVICE double difference(double left, double right) const {
    return (factor * left - factor * right) / spread;
  }
  PGP_HOST_DEVICE double scaled(double value) const { return difference(filled(value), shift); }
};

class Space {
 public:
  // The space of rows that are complete and numeric, and are compared as they are.
  Space(const MetricOptions& options, bool table_is_double);
  Space(Call& call, const MetricOptions& options, const FeatureTable& table,
        bool queries_incomplete);

  // A mixed metric that has nothing mixed to deal with is replaced by its plain relative: without
  // NULLs or nominal features, mixed_euclidean is l2.
  Metric metric() const { return metric_; }
  const MetricInfo& info() const { return info_of(metric_); }
  Form form() const;
  double smoothing() const { return smoothing_; }
  bool rounds_queries() const { return rounds_queries_; }
  bool skips_missing() const { return skips_missing_; }
  bool can_scan() const { return metric_ <= kLastScannedMetric && columns_.empty(); }

  // Two spaces of one table are the same if their signatures are equal.
  std::string signature() const;

  // How each numeric feature is filled and scaled. Empty if the numbers are used as they are.
  std::span<const ColumnFit> columns() const { return columns_; }
  // A nominal feature with no values is ignored.
  std::span<const Code> cardinalities() const { return cardinalities_; }
  // The number of features that have a value in some searched row.
  size_t counted_features() const { return counted_features_; }

 private:
  Metric metric_;
  double smoothing_;
  Scale scale_;
  bool rounds_queries_;
  bool skips_missing_ = false;
  Buffer<ColumnFit> columns_;
  std::vector<Code> cardinalities_;
  size_t counted_features_ = 0;
};

inline constexpr size_t kEveryRow = SIZE_MAX;

struct Goal {
  size_t k = kEveryRow;
  double max_distance = kInfinity;
  bool exclude_self = false;
};

// The queries' ids and codes are in the table's terms: an id that no searched row has is any
// other number, and an unknown nominal value has its feature's cardinality as its code.
struct Problem {
  const Space& space;
  Rows table;
  Rows queries;
  Goal goal;
  // The input that keeps the table's copy on the GPU. Null for rows that are not resident.
  const Input* input = nullptr;
  // Whether some queries may be incomplete or all zeros, which not every metric can use.
  bool checks_queries = false;

  // The most neighbours that a query can have.
  size_t most_neighbours() const { return std::min(goal.k, table.count); }
};

}  // namespace pgp::match
