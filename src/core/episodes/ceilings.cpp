#include <algorithm>

#include "core/episodes/search.h"

namespace pgp::episodes {

Buffer<uint64_t> Search::ceilings(const PatternList& episodes) {
  Buffer<uint64_t> counts(episodes.size());
  for (size_t i = 0; i < episodes.size(); ++i) {
    call_.check();
    counts[i] = episodes[i].count;
  }
  // If the log lacks a required event, the search has no episodes.
  if (episodes.empty()) return counts;
  if (last_event_) lower_to_reach_last_event(episodes, *last_event_, counts);
  if (!required().empty()) lower_to_reach_required(episodes, counts);
  if (kind() != Kind::kAll) {
    const Buffer<bool> dead_ends = closure_.are_dead_ends(episodes);
    for (size_t i = 0; i < episodes.size(); ++i) {
      if (!dead_ends[i]) continue;
      call_.check();
      counts[i] = 0;
      if (kind() == Kind::kMaximal) dead_ends_.add(episodes[i]);
    }
  }
  return counts;
}

// Whatever grows from an episode to some event holds an occurrence of the episode and that event,
// once steps of any length are allowed.
Counter& Search::relaxed_counter() {
  if (!relaxed_counter_) {
    Counting relaxed = request_.counting;
    relaxed.limits.max_gap = kNoLimit;
    relaxed.limits.contiguous = false;
    relaxed_counter_.emplace(call_, processors_, LogView(call_, view().log(), relaxed, direction_));
  }
  return *relaxed_counter_;
}

void Search::lower_to_reach_last_event(const PatternList& episodes, Code last_event,
                                       std::span<uint64_t> counts) {
  PatternList completed;
  Buffer<Code> events;
  for (size_t i = 0; i < episodes.size(); ++i) {
    call_.check();
    events.clear();
    events.append(episodes[i].codes);
    events.push_back(last_event);
    completed.add({events});
  }
  const Buffer<Tally> tallies = relaxed_counter().count(completed);
  const bool minimal = request_.counting.frequency == Frequency::kMinimal;
  const size_t last_event_rows = view().timeline().rows_of(last_event).size();
  for (size_t i = 0; i < episodes.size(); ++i) {
    call_.check();
    // Several minimal windows may hold the same shorter one, but each ends at a row of its own.
    uint64_t ceiling = minimal && tallies[i].count > 0 ? last_event_rows : tallies[i].count;
    if (!may_extend(episodes[i].codes, last_event)) ceiling = 0;
    counts[i] = std::min(counts[i], ceiling);
  }
}

// Each missing item must come later, or else join the last step.
void Search::lower_to_reach_required(const PatternList& patterns, std::span<uint64_t> counts) {
  struct Need {
    size_t pattern;
    size_t ways;  // among `completed`
  };
  Buffer<Need> needs;
  PatternList completed;
  size_t completed_codes = 0;
  const auto lower = [&] {
    const Buffer<Tally> tallies = relaxed_counter().count(completed);
    const Tally* tally = tallies.data();
    for (const Need& need : needs) {
      uint64_t ceiling = 0;
      for (size_t way = 0; way < need.ways; ++way) ceiling += tally++->count;
      counts[need.pattern] = std::min(counts[need.pattern], ceiling);
    }
    needs.clear();
    completed = {};
    completed_codes = 0;
  };
  Buffer<Code> codes;
  for (size_t i = 0; i < patterns.size(); ++i) {
    call_.check();
    const std::span<const Code> pattern = patterns[i].codes;
    if (least_size(pattern) > request_.selection.max_size) {
      counts[i] = 0;
      continue;
    }
    codes.clear();
    codes.append(pattern);
    codes.push_back(kNoCode);
    for (const Code item : required()) {
      call_.check();
      if (has_event(pattern, item)) continue;
      needs.push_back({i, may_extend(pattern, item | kJoins) ? 2U : 1U});
      for (size_t way = 0; way < needs.back().ways; ++way) {
        codes.back() = way == 0 ? item : item | kJoins;
        completed.add({codes});
        completed_codes += codes.size();
      }
      if (completed_codes >= Candidates::kBatchSize) lower();
    }
  }
  lower();
}

}  // namespace pgp::episodes
