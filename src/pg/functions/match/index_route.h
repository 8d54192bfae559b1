// Finding the nearest rows through an index, in place of reading them all.
#pragma once

#include "core/match/nearest.h"
#include "engine/jobs/match_jobs.h"
#include "pg/functions/match/feature_input.h"
#include "pg/index/ordered_plan.h"
#include "pg/index/scan_control.h"

namespace pgp::pg {

// A search gives up when reading the rows would be quicker, and at any row that may be an error.
// The caller then reads them, as if there were no index.
class IndexRoute {
 public:
  // Nothing unless the features are one column that an index holds, and are not in the cache.
  static std::optional<IndexRoute> find(SqlCall& call, const MatchColumns& columns,
                                        const FeatureOptions& layout);

  bool is_whole_column() const { return plan_.is_whole_column(); }

  // The rows that meet the goal, with all that tie with the last. Ids are as in unsorted_id().
  std::optional<match::Matches> find_nearest(const match::MetricOptions& options,
                                             const match::Goal& goal,
                                             std::span<const double> pattern) const;

  // A few of the rows, among which are the neighbours of every one of `queries`.
  std::optional<FeatureRows> narrow(const match::MetricOptions& options, const match::Goal& goal,
                                    const FeatureRows& queries, const FeatureOptions& layout) const;

 private:
  class Search;

  IndexRoute(SqlCall& call, const MatchColumns& columns, const OrderedPlan& plan)
      : call_(&call), columns_(&columns), plan_(plan) {}

  // What the scans may spend on so many patterns. Nothing if they are expected to need more.
  std::optional<Allowance> allowance(const match::Goal& goal, size_t patterns, size_t width) const;

  SqlCall* call_;
  const MatchColumns* columns_;
  OrderedPlan plan_;
};

}  // namespace pgp::pg
