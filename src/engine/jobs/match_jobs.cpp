#include "engine/jobs/match_jobs.h"

#include "core/match/feature_table.h"
#include "engine/jobs/knn_search.h"

namespace pgp::engine {
namespace {

using match::FeatureTable;

struct PatternRequest : Batcher::Request {
  explicit PatternRequest(const match::PatternQuery& query)
      : pattern(query.pattern.begin(), query.pattern.end()), goal(query.searched_goal()) {}

  std::vector<double> pattern;
  match::Goal goal;
  std::vector<match::Neighbour> nearest;
};

// Nothing if the pattern has to be searched alone.
std::optional<match::Matches> search_with_others(Task& task, const FeatureTable& table,
                                                 const match::PatternQuery& query) {
  // Every pattern of a batch gets the largest k among them.
  constexpr size_t kLargestK = 128;
  if (query.goal.k > kLargestK) return std::nullopt;
  const auto pass = [&](std::span<Batcher::Request* const> batch) {
    const auto request = [&](size_t i) { return static_cast<PatternRequest*>(batch[i]); };
    Buffer<double> patterns;
    match::Goal widest = request(0)->goal;
    for (size_t i = 0; i < batch.size(); ++i) {
      patterns.append(request(i)->pattern);
      widest.k = std::max(widest.k, request(i)->goal.k);
      widest.max_distance = std::max(widest.max_distance, request(i)->goal.max_distance);
    }
    Processors<match::Processor> processors = task.device().match_processors();
    match::search_patterns(task.call(), processors, table, match::Residency::kResident,
                           query.options, patterns, widest,
                           [&](size_t i, std::span<const match::Neighbour> found) {
                             request(i)->nearest.assign(found.begin(), found.end());
                           });
  };
  const auto own = std::make_shared<PatternRequest>(query);
  if (!task.runner().batcher.answer(task, table, query.options, own, pass)) return std::nullopt;
  return match::matches_among(task.call(), table, query, own->nearest);
}

// Returns predict(call, problem, processors, weights).
template <class Result, class Predict>
Result predict_with(Task& task, const KnnProblem& asked, match::Weights weights,
                    const Predict& predict) {
  const KnnSearch search(task, asked);
  require(search.table().outcomes.size() == search.table().count());
  auto predictions = search.compute([&](const match::Problem& problem, auto& processors) {
    return predict(task.call(), problem, processors, weights);
  });
  return {search.query_list(), std::move(predictions)};
}

}  // namespace

match::Matches MatchPattern::run(Task& task) const {
  const auto& rows = task.input<FeatureTable>(table);
  require_searchable(rows, query);
  if (residency == match::Residency::kResident) {
    if (auto matches = search_with_others(task, rows, query)) return std::move(*matches);
  }
  return task.compute([&] {
    Processors<match::Processor> processors = task.device().match_processors();
    return match::find_nearest(task.call(), processors, rows, residency, query);
  });
}

FetchFeatures::Result FetchFeatures::run(Task& task) const {
  const auto& rows = task.input<FeatureTable>(table);
  Result result{Buffer<int64_t>(std::span(rows.ids)), Buffer<double>(rows.count() * rows.width)};
  for (size_t row = 0; row < rows.count(); ++row) {
    task.call().check();
    match::unpack_row(rows.rows(), row, result.numbers.data() + row * rows.width);
  }
  return result;
}

void AnticipateKnn::run(Task& task) const {
  const auto& rows = task.input<FeatureTable>(table);
  const match::Space space(options, rows.is_double);
  match::Rows asking = rows.rows();
  asking.count = queries;
  task.device().anticipate(
      match::estimate_cost(task.call(), {space, rows.rows(), asking, goal, &rows}));
}

KnnJoin::Result KnnJoin::run(Task& task) const {
  const KnnSearch search(task, problem);
  match::NeighbourLists lists = search.compute([&](const match::Problem& posed, auto& processors) {
    return match::find_neighbours(task.call(), posed, processors, limits_results);
  });
  // In place, since the result may be most of what the call holds.
  Buffer<match::Match> matches = std::move(lists.neighbours).recast<match::Match>();
  task.call().parallel_ranges(matches.size(), 8192, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) {
      const auto neighbour = std::bit_cast<match::Neighbour>(matches[i]);
      matches[i].id = search.table().ids[neighbour.row];
    }
  });
  return {search.query_list(), std::move(lists.ends), std::move(matches)};
}

KnnClassify::Result KnnClassify::run(Task& task) const {
  return predict_with<Result>(task, problem, weights, match::classify);
}

KnnRegress::Result KnnRegress::run(Task& task) const {
  return predict_with<Result>(task, problem, weights, match::regress);
}

}  // namespace pgp::engine
