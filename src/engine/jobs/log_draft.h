// A log that is still being read, and the jobs that let parallel workers feed it.
#pragma once

#include "core/episodes/timeline.h"
#include "engine/jobs/feed.h"

namespace pgp::engine {

// The listed columns are the events, and then the sequences if there are any. Returns the ticket.
struct OpenEventFeed {
  uint64_t run(Task& task) const;

  bool has_sequences = false;
};

struct FeedEvents {
  bool run(Session& session) const;

  FeedHead head;
  Buffer<episodes::Record> records{};
};

class LogDraft : public Feed {
 public:
  struct LaneRows : Rows {
    Buffer<episodes::Record> records;
  };

  Buffer<episodes::Record> records;
  Buffer<episodes::RoundedTime> rounded;

 private:
  void take_in(Call& call, std::span<Lane* const> lanes,
               std::span<const Buffer<Code>> numbers) override;
};

}  // namespace pgp::engine
