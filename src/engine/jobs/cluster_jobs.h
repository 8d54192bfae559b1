// Clusters and outliers. A job with one input has it on both sides of its problem, whose goal none
// of them reads.
#pragma once

#include "core/clusters/clusters.h"
#include "engine/jobs/match_jobs.h"

namespace pgp::engine {

struct FindRepeatedId {
  std::optional<int64_t> run(Task& task) const;

  InputId table = 0;
};

struct Kmeans {
  clusters::Partition run(Task& task) const;

  KnnProblem problem;
  clusters::KmeansOptions options;
  bool starts_at_queries = false;
  bool wants_centres = false;  // and not the members
};

struct Dbscan {
  Buffer<clusters::Membership> run(Task& task) const;

  KnnProblem problem;
  double max_distance = 0;
  size_t min_points = 1;
};

struct Hdbscan {
  Buffer<clusters::Membership> run(Task& task) const;

  KnnProblem problem;
  size_t min_size = 2;
  size_t min_points = 1;
};

struct ScoreOutliers {
  Buffer<clusters::Score> run(Task& task) const;

  KnnProblem problem;
  size_t k = 1;
  clusters::OutlierMethod method = clusters::OutlierMethod::kLof;
  bool scores_queries = false;
};

}  // namespace pgp::engine
