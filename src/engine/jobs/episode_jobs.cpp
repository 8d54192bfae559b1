#include "engine/jobs/episode_jobs.h"

namespace pgp::engine {
namespace {

using episodes::EventLog;

void check(const EventLog& log, const episodes::MiningRequest& request) {
  require(is_valid(request.thresholds) && is_valid(request.selection));
  for (const std::optional<Code>& event : {request.starts_with, request.ends_with}) {
    require(event.value_or(kNoCode) == kNoCode || event < log.timeline().types());
  }
}

}  // namespace

PatternList MineEpisodes::run(Task& task) const {
  const auto& input = task.input<EventLog>(log);
  check(input, request);
  return compute_on_log(task, [&](auto& processors) {
    return episodes::mine(task.call(), processors, input, request);
  });
}

episodes::Rules MineEpisodeRules::run(Task& task) const {
  const auto& input = task.input<EventLog>(log);
  check(input, request);
  return compute_on_log(task, [&](auto& processors) {
    return episodes::mine_rules(task.call(), processors, input, request, min_confidence);
  });
}

Buffer<episodes::Tally> CountEpisodes::run(Task& task) const {
  const auto& input = task.input<EventLog>(log);
  require(episodes.is_consistent());
  return compute_on_log(task, [&](auto& processors) {
    return episodes::count(task.call(), processors, input, counting, episodes);
  });
}

FindOccurrences::Result FindOccurrences::run(Task& task) const {
  const auto& input = task.input<EventLog>(log);
  require(!episode.empty());
  Result found;
  found.rows = compute_on_log(task, [&](auto& processors) {
    return episodes::find_occurrences(task.call(), processors, input, counting, episode);
  });
  found.sequences.resize(found.rows.size() / episode.size());
  found.times.resize(found.rows.size());
  const episodes::Timeline& timeline = input.timeline();
  task.call().parallel_ranges(found.rows.size(), 1 << 17, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) {
      found.times[i] = input.time(found.rows[i]);
      if (i % episode.size() != 0) continue;
      found.sequences[i / episode.size()] = timeline.sequence_of(found.rows[i]);
    }
  });
  return found;
}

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
