#include "engine/jobs/cluster_jobs.h"

#include "core/clusters/screening.h"
#include "engine/jobs/knn_search.h"

namespace pgp::engine {
namespace {

// Returns work(context, table, queries).
template <class Work>
auto compute_clusters(Task& task, const KnnProblem& asked, const Work& work) {
  require(clusters::is_symmetric(asked.options.metric));
  const KnnSearch search(task, asked);
  return search.compute([&](const match::Problem& problem, auto& /*processors*/) {
    const clusters::Context context{task.call(), problem.space,
                                    [&] { return task.device().match_processors(); }};
    return work(context, clusters::Table{problem.table, problem.input},
                clusters::Table{problem.queries, &search.queries()});
  });
}

}  // namespace

std::optional<int64_t> FindRepeatedId::run(Task& task) const {
  const auto& rows = task.input<match::FeatureTable>(table);
  return clusters::find_repeated_id(task.call(), {rows.rows(), &rows});
}

clusters::Partition Kmeans::run(Task& task) const {
  const match::Metric metric = problem.options.metric;
  require(options.k > 0 && (metric == match::Metric::kL2 || metric == match::Metric::kCosine));
  clusters::Partition partition = compute_clusters(
      task, problem,
      [&](const clusters::Context& context, const clusters::Table& table,
          const clusters::Table& start) {
        require((table.rows.count == 0 || table.rows.width > 0) &&
                (!starts_at_queries || start.rows.count == options.k));
        Processors<clusters::Processor> processors = task.device().cluster_processors();
        return kmeans(context, processors, table, options, starts_at_queries ? &start : nullptr);
      });
  if (wants_centres) return {{}, std::move(partition.centres)};
  return {std::move(partition.members), {}};
}

Buffer<clusters::Membership> Dbscan::run(Task& task) const {
  require(max_distance >= 0 && min_points > 0);
  return compute_clusters(
      task, problem, [&](const clusters::Context& context, const clusters::Table& table, auto&&) {
        return dbscan(context, table, max_distance, min_points);
      });
}

Buffer<clusters::Membership> Hdbscan::run(Task& task) const {
  require(min_size > 1 && min_points > 0);
  return compute_clusters(
      task, problem, [&](const clusters::Context& context, const clusters::Table& table, auto&&) {
        return hdbscan(context, table, min_size, min_points);
      });
}

Buffer<clusters::Score> ScoreOutliers::run(Task& task) const {
  require(k > 0);
  return compute_clusters(task, problem,
                          [&](const clusters::Context& context, const clusters::Table& table,
                              const clusters::Table& queries) {
                            return score_outliers(context, table,
                                                  scores_queries ? &queries : nullptr, k, method);
                          });
}

}  // namespace pgp::engine
