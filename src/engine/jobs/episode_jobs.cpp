#include "engine/jobs/episode_jobs.h"

#include <atomic>

#include "engine/jobs/log_draft.h"

namespace pgp::engine {
namespace {

using episodes::EventLog;

constexpr size_t kGrain = 1 << 17;

void check(const EventLog& log, const episodes::MiningRequest& request) {
  require(is_valid(request.thresholds) && is_valid(request.selection));
  for (const std::optional<Code>& event : {request.starts_with, request.ends_with}) {
    require(event.value_or(kNoCode) == kNoCode || event < log.timeline().types());
  }
}

}  // namespace

void AppendEvents::run(Task& task) {
  const auto draft = task.draft<LogDraft>();
  const size_t total = draft->records.size() + records.size();
  require(std::ranges::all_of(rounded, [&](const auto& time) { return time.record < total; }));
  move_or_append(task.call(), draft->records, records);
  move_or_append(task.call(), draft->rounded, rounded);
}

BuildLog::Result BuildLog::run(Task& task) {
  Call& call = task.call();
  last.run(task);
  const auto draft = task.take_draft<LogDraft>();
  Buffer<episodes::Record>& records = draft->records;
  require(sequences <= records.size() && types <= event_codes.size());
  Buffer<uint8_t> has_record = filled_buffer<uint8_t>(call, sequences, 0);
  call.parallel_ranges(records.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) {
      episodes::Record& record = records[i];
      require(record.event < event_codes.size());
      record.event = event_codes[record.event];
      if (record.sequence < sequence_groups.size())
        record.sequence = sequence_groups[record.sequence];
      require(record.event < types && record.sequence < sequences);
      record.time = times.steps(i, record.time);
      const std::atomic_ref mark(has_record[record.sequence]);
      if (mark.load(std::memory_order_relaxed) == 0) mark.store(1, std::memory_order_relaxed);
    }
  });
  require(std::ranges::count(has_record, 0) == 0);
  for_each_chunk(call, std::span(draft->rounded), [&](std::span<episodes::RoundedTime> rounded) {
    for (episodes::RoundedTime& time : rounded) time.rest = times.rest(time.rest);
  });
  episodes::Rests rests = rests_of(call, records, draft->rounded, sequences);
  draft->rounded = {};
  const auto log = std::make_shared<EventLog>(
      make_timeline(call, std::move(records), sequences, types), std::move(rests.by_row));
  return {{task.hold(log), log->bytes(), log->timeline().rows()},
          log->timeline().sequences(),
          rests.merge_times};
}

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
  task.call().parallel_ranges(found.rows.size(), kGrain, [&](size_t begin, size_t end, unsigned) {
    for (size_t i = begin; i < end; ++i) {
      found.times[i] = input.time(found.rows[i]);
      if (i % episode.size() != 0) continue;
      found.sequences[i / episode.size()] = timeline.sequence_of(found.rows[i]);
    }
  });
  return found;
}

}  // namespace pgp::engine
