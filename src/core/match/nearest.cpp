#include "core/match/nearest.h"

#include <algorithm>

#include "core/exec/loops.h"

namespace pgp::match {
namespace {

size_t count_within(std::span<const Neighbour> nearest, double distance) {
  return std::ranges::upper_bound(nearest, distance, {}, &Neighbour::distance) - nearest.begin();
}

Matches matches_of(Call& call, const FeatureTable& table, std::span<const Neighbour> nearest) {
  Matches matches;
  matches.rows.reserve(nearest.size());
  for_each_chunk(call, nearest, [&](std::span<const Neighbour> chunk) {
    for (const Neighbour& neighbour : chunk) {
      int64_t id = table.ids[neighbour.row];
      if (!table.id_images.empty()) {
        call.check();
        id = add_id_image(matches.id_images, id_image(table.id_images, id));
      }
      matches.rows.push_back({neighbour.distance, id});
    }
  });
  return matches;
}

}  // namespace

void search_patterns(Call& call, Processors<Processor>& processors, const FeatureTable& table,
                     Residency residency, const MetricOptions& options,
                     std::span<const double> patterns, const Goal& goal,
                     FunctionRef<void(size_t, std::span<const Neighbour>)> take) {
  const Space space(options, table.is_double);
  const PatternRows queries(options.metric, patterns, table.width);
  const Input* input = residency == Residency::kResident ? &table : nullptr;
  search(call, {space, table.rows(), queries.rows(), goal, input}, processors, false,
         [&](const Ranking& ranking) {
           for (size_t query = ranking.begin(); query < ranking.end(); ++query) {
             take(query, ranking.neighbours(query));
           }
         });
}

std::optional<Matches> matches_among(Call& call, const FeatureTable& table,
                                     const PatternQuery& query,
                                     std::span<const Neighbour> nearest) {
  const Goal& goal = query.goal;
  size_t count = count_within(nearest, goal.max_distance);
  if (count > goal.k) {
    count = query.wants_ties ? count_within(nearest, nearest[goal.k - 1].distance) : goal.k;
    if (count == nearest.size()) return std::nullopt;
  }
  return matches_of(call, table, nearest.first(count));
}

Matches find_nearest(Call& call, Processors<Processor>& processors, const FeatureTable& table,
                     Residency residency, const PatternQuery& query) {
  if (table.count() == 0) return {};
  std::optional<Matches> matches;
  double farthest = 0;
  search_patterns(call, processors, table, residency, query.options, query.pattern,
                  query.searched_goal(), [&](size_t, std::span<const Neighbour> nearest) {
                    matches = matches_among(call, table, query, nearest);
                    if (!matches) farthest = nearest.back().distance;
                  });
  if (matches) return std::move(*matches);
  Matches with_ties;
  search_patterns(call, processors, table, residency, query.options, query.pattern,
                  {.max_distance = farthest}, [&](size_t, std::span<const Neighbour> nearest) {
                    with_ties = matches_of(call, table, nearest);
                  });
  return with_ties;
}

}  // namespace pgp::match
