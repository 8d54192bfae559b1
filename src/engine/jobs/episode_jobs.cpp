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

// Only the counts of sequences know of steps with several items.
void check(const episodes::Counting& counting, std::span<const Code> pattern) {
  const bool has_steps = counting.ordered && !counting.limits.contiguous &&
                         counting.frequency == episodes::Frequency::kSequences;
  const auto is_plain = [](Code code) { return code == kNoCode || !episodes::joins(code); };
  require(has_steps ? episodes::has_sorted_steps(pattern) : std::ranges::all_of(pattern, is_plain));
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
  for (size_t i = 0; i < episodes.size(); ++i) {
    task.call().check();
    check(counting, episodes[i].codes);
  }
  return compute_on_log(task, [&](auto& processors) {
    return episodes::count(task.call(), processors, input, counting, episodes);
  });
}

FindOccurrences::Result FindOccurrences::run(Task& task) const {
  const auto& input = task.input<EventLog>(log);
  require(!episode.empty());
  check({}, episode);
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

FollowFunnel::Result FollowFunnel::run(Task& task) const {
  const auto& input = task.input<EventLog>(log);
  check({request.limits, episodes::Frequency::kSequences}, request.pattern);
  require(request.least_reached > 0 && std::ranges::is_sorted(request.without));
  episodes::Journeys found =
      task.compute([&] { return follow_funnel(task.call(), input, request); });
  Buffer<Time> times(found.rows.size());
  task.call().parallel_ranges(times.size(), 1 << 17, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) times[i] = input.time(found.rows[i]);
  });
  return {std::move(found.journeys), std::move(times)};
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
  for (size_t i = 0; i < rules.size(); ++i) {
    require(rules[i].codes.size() >= 2);
    check({}, rules[i].codes);
  }
  return compute_on_log(task, [&](auto& processors) {
    return episodes::measure_rules(task.call(), processors, input, counting, axis, rules);
  });
}

}  // namespace pgp::engine
