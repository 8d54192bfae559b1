// The occurrences of one level's frequent episodes, which are the prefixes of the next. Lists that
// do not fit are made again from single events.
#pragma once

#include <optional>

#include "core/mining/pattern_list.h"
#include "cuda/episodes/sweep_plan.h"

namespace pgp::gpu::episodes {

class KeptLists {
 public:
  struct Found {
    uint32_t depth;  // the list is that of so many of the prefix's events
    OccurrenceList list;
  };

  // Call this before each batch in a whole log. Returns whether the lists are of that log and that
  // kind.
  bool open(Call& call, const LogSlice& slice, Keep keep, const Candidates& candidates);
  std::optional<Found> find(std::span<const Code> prefix) const;

  // How many more occurrences may be kept.
  size_t capacity(Call& call) const;
  // Keeps the list of one of the batch's candidates. The list must lie in memory that was given to
  // adopt().
  void add(std::span<const Code> episode, const OccurrenceList& list);
  void adopt(DeviceBuffer<Occurrence> memory);

  void clear() { *this = {}; }

 private:
  struct Level {
    size_t size = 0;
    PatternList episodes;  // each with its position in `lists` for a count
    Buffer<OccurrenceList> lists;
    Vector<DeviceBuffer<Occurrence>> memory;
    size_t bytes = 0;
  };

  // While the slice is kept here, no other log or limits can have its address.
  std::optional<LogSlice> slice_;
  Keep keep_ = Keep::kAll;
  Level ready_;
  Level coming_;
};

}  // namespace pgp::gpu::episodes
