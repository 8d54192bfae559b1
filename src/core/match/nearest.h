// The rows nearest to one pattern.
#pragma once

#include <optional>
#include <span>

#include "core/match/search.h"

namespace pgp::match {

struct Match {
  double distance;
  int64_t id;

  friend bool operator==(const Match&, const Match&) = default;
  friend bool operator<(const Match& left, const Match& right) {
    return std::pair(left.distance, left.id) < std::pair(right.distance, right.id);
  }
};

// A pattern's matches, nearest first. The ids mean what they do in a FeatureTable.
struct Matches {
  Buffer<Match> rows;
  Buffer<char> id_images;
};

struct PatternQuery {
  // One more row than is wanted shows whether the k-th has ties.
  Goal searched_goal() const {
    return {goal.k + (wants_ties && goal.k != kEveryRow ? 1 : 0), goal.max_distance};
  }

  MetricOptions options;
  Goal goal;
  Buffer<double> pattern;  // must suit the metric
  // For ids that say nothing of their order: the caller gets every row that ties with the k-th, and
  // chooses among them itself.
  bool wants_ties = false;
};

// Whether the table will be searched again, so that its copy on the GPU is worth keeping.
enum class Residency : uint8_t { kResident, kTransient };

Matches find_nearest(Call& call, Processors<Processor>& processors, const FeatureTable& table,
                     Residency residency, const PatternQuery& query);

// This function and the next are the two halves of find_nearest(), for many patterns in one pass.
// The patterns lie end to end in `patterns`.
void search_patterns(Call& call, Processors<Processor>& processors, const FeatureTable& table,
                     Residency residency, const MetricOptions& options,
                     std::span<const double> patterns, const Goal& goal,
                     FunctionRef<void(size_t, std::span<const Neighbour>)> take);
// `nearest` was found for the query's searched_goal() or a wider one. Returns nothing if the rows
// may lack some ties.
std::optional<Matches> matches_among(Call& call, const FeatureTable& table,
                                     const PatternQuery& query, std::span<const Neighbour> nearest);

}  // namespace pgp::match
