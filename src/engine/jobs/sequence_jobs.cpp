#include "engine/jobs/sequence_jobs.h"

#include "engine/jobs/episode_jobs.h"

namespace pgp::engine {

PatternList MineSequences::run(Task& task) const {
  const auto& input = task.input<episodes::EventLog>(log);
  require(is_valid(request.thresholds) && is_valid(request.selection));
  require(!request.limits.contiguous);
  require(request.kind == episodes::Kind::kAll || !request.limits.bounds_steps());
  require(std::ranges::is_sorted(request.containing));
  return compute_on_log(task, [&](auto& processors) {
    return episodes::mine_sequences(task.call(), processors, input, request);
  });
}

Buffer<episodes::RuleMeasures> MeasureEpisodeRules::run(Task& task) const {
  const auto& input = task.input<episodes::EventLog>(log);
  require(counting.ordered && rules.is_consistent());
  for (size_t i = 0; i < rules.size(); ++i) require(rules[i].codes.size() >= 2);
  return compute_on_log(task, [&](auto& processors) {
    return episodes::measure_rules(task.call(), processors, input, counting, axis, rules);
  });
}

}  // namespace pgp::engine
