#include "clusters/fixture.h"

namespace pgp::clusters::test {
namespace {

// Positions, which are in the order of the ids.
std::vector<size_t> nearest_of(const std::vector<double>& distances, size_t k, size_t own) {
  std::vector<size_t> rows(distances.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::erase(rows, own);
  std::ranges::stable_sort(rows, {}, [&](size_t row) { return distances[row]; });
  rows.resize(std::min(k, rows.size()));
  return rows;
}

// Breunig's formulas, with densities. `asking` is null for the table's own rows.
std::vector<double> plain_scores(const Distances& table, const Distances* asking, size_t k,
                                 OutlierMethod method) {
  std::vector<double> k_distances;
  for (size_t row = 0; row < table.count(); ++row) {
    k_distances.push_back(table.between[row][nearest_of(table.between[row], k, row).back()]);
  }
  const auto mean = [&](const std::vector<double>& distances, size_t own, const auto& term) {
    const std::vector<size_t> nearest = nearest_of(distances, k, own);
    double sum = 0;
    for (const size_t row : nearest) sum += term(row);
    return sum / static_cast<double>(nearest.size());
  };
  const auto density = [&](const std::vector<double>& distances, size_t own) {
    return 1 / mean(distances, own,
                    [&](size_t row) { return std::max(distances[row], k_distances[row]); });
  };
  std::vector<double> densities;
  for (size_t row = 0; row < table.count(); ++row) {
    densities.push_back(density(table.between[row], row));
  }
  std::vector<double> scores;
  for (const std::vector<double>& distances : (asking != nullptr ? *asking : table).between) {
    const size_t own = asking != nullptr ? SIZE_MAX : scores.size();
    const double factor =
        mean(distances, own, [&](size_t row) { return densities[row]; }) / density(distances, own);
    const double distance = mean(distances, own, [&](size_t row) { return distances[row]; });
    scores.push_back(method == OutlierMethod::kDistance ? distance
                     : std::isnan(factor)               ? 1
                                                        : factor);
  }
  return scores;
}

void expect_scores(std::span<const Score> found, const std::vector<int64_t>& ids,
                   const std::vector<double>& scores) {
  ASSERT_EQ(found.size(), ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    ASSERT_EQ(found[i].id, ids[i]);
    if (found[i].score == scores[i]) continue;
    ASSERT_NEAR(found[i].score / scores[i], 1, 1e-12) << "id " << ids[i];
  }
}

using Outliers = DeviceTest;
ON_BOTH_DEVICES(Outliers);

TEST_P(Outliers, EveryMetricFollowsTheFormulas) {
  std::vector<Scenario> scenarios = scenarios_of_every_metric(2, 130);
  scenarios.push_back(scenario_with_few_repeats(Metric::kCosine));
  for (const Scenario& scenario : scenarios) {
    Clustering on(GetParam(), scenario);
    Scenario asking = scenario;
    asking.numbers.resize(40);
    for (size_t i = 0; i < asking.numbers.size(); i += 2) asking.numbers[i][1] += 1;
    const auto query_rows = table_of(asking, 5);
    const Table queries{query_rows->rows(), query_rows.get()};
    const Distances own(on);
    const Distances across(on.space, on.table().rows, queries.rows);
    for (const size_t k : {1, 6, 20, 500}) {
      SCOPED_TRACE(concat(on.space.signature(), ", k ", k));
      for (const OutlierMethod method : {OutlierMethod::kLof, OutlierMethod::kDistance}) {
        expect_scores(score_outliers(on.context, on.table(), nullptr, k, method), own.ids,
                      plain_scores(own, nullptr, k, method));
        expect_scores(score_outliers(on.context, on.table(), &queries, k, method), across.ids,
                      plain_scores(own, &across, k, method));
      }
    }
  }
}

}  // namespace
}  // namespace pgp::clusters::test
