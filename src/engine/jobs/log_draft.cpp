#include "engine/jobs/log_draft.h"

namespace pgp::engine {

using episodes::Record;

uint64_t OpenEventFeed::run(Task& task) const {
  return Feed::open<LogDraft>(task, has_sequences ? 2 : 1,
                              task.call().available_for(workspace::kRowsInLanes));
}

bool FeedEvents::run(Session& session) const {
  return Feed::add<LogDraft>(session, head, [&](LogDraft&, LogDraft::LaneRows& own) {
    own.records.append(records);
    return records.size() * sizeof(Record);
  });
}

void LogDraft::take_in(Call& call, std::span<Lane* const> lanes,
                       std::span<const Buffer<Code>> numbers) {
  const bool has_sequences = numbers.size() == 2;
  append_lanes(call, records, lanes, &LaneRows::records, [&](const Record& fed, const Lane& lane) {
    return Record{fed.time, fed.tiebreak, has_sequences ? lane.numbers[1][fed.sequence] : 0,
                  lane.numbers[0][fed.event]};
  });
}

}  // namespace pgp::engine
