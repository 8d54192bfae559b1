#include "core/episodes/search.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/exec/result_limit.h"

namespace pgp::episodes {
namespace {

// Growing from the rarer of two required events leaves fewer prefixes.
Direction direction_for(const Timeline& timeline, const MiningRequest& request) {
  if (!request.ends_with || request.ends_with == kNoCode || request.starts_with == kNoCode) {
    return Direction::kForward;
  }
  // Only a search from the left can settle ties early, and a large min_size makes very many.
  if (request.selection.top_k && request.counting.parts_bound_the_count() &&
      std::pow(timeline.types(), request.selection.min_size - 1) > 1e6) {
    return Direction::kForward;
  }
  const bool from_start = request.starts_with && timeline.rows_of(*request.starts_with).size() <=
                                                     timeline.rows_of(*request.ends_with).size();
  return from_start ? Direction::kForward : Direction::kMirrored;
}

}  // namespace

Search::Search(Call& call, Processors<Processor>& processors, const EventLog& log,
               const MiningRequest& request)
    : call_(call),
      processors_(processors),
      request_(request),
      least_count_(request.thresholds.least_count(log.population(request.counting.frequency))),
      direction_(direction_for(log.timeline(), request)),
      first_event_(is_mirrored() ? request.ends_with : request.starts_with),
      last_event_(is_mirrored() ? request.starts_with : request.ends_with),
      counter_(call, processors, LogView(call, log, request.counting, direction_)),
      followers_(call, counter_.view()) {}

bool Search::has_room_for_results() const {
  if (first_event_ == kNoCode || last_event_ == kNoCode) return false;
  const Timeline& timeline = counter_.view().timeline();
  const uint32_t min_size = request_.selection.min_size;
  if (!request_.repeats && min_size > timeline.types()) return false;
  for (Code sequence = 0; sequence < timeline.sequences(); ++sequence) {
    call_.check();
    const Row rows = timeline.sequence_begin[sequence + 1] - timeline.sequence_begin[sequence];
    if (rows >= min_size) return true;
  }
  return false;
}

PatternList Search::count_events() {
  PatternList events;
  if (!has_room_for_results()) return events;
  call_.begin_phase("counting level 1");
  const Timeline& timeline = counter_.view().timeline();
  bool has_last_event = !last_event_;
  Candidates candidates;
  for (Code type = 0; type < timeline.types(); ++type) {
    call_.check();
    if (timeline.rows_of(type).size() >= least_count_) candidates.add({}, {&type, 1});
    if (!candidates.full() && type + 1 < timeline.types()) continue;
    count(candidates, least_count_, [&](const Pattern& event) {
      events.add(event);
      has_last_event = has_last_event || event.codes[0] == last_event_;
    });
    candidates.clear();
  }
  return has_last_event ? std::move(events) : PatternList();
}

bool Search::may_extend(std::span<const Code> prefix, Code event) const {
  if (!request_.counting.ordered && event < prefix.back()) return false;
  const bool is_final = prefix.size() + 1 == request_.selection.max_size;
  if (last_event_ && is_final && event != *last_event_) return false;
  return request_.repeats || std::ranges::find(prefix, event) == prefix.end();
}

void Search::count(const Candidates& candidates, uint64_t least,
                   FunctionRef<void(const Pattern&)> visit) {
  const Buffer<Tally> tallies = counter_.count(candidates);
  Buffer<Code> episode;
  for (const Candidates::Group& group : candidates.groups()) {
    episode.clear();
    episode.append(candidates.prefix(group));
    episode.push_back(kNoCode);
    for (size_t i = group.first; i < group.last; ++i) {
      if (tallies[i].count < least) continue;
      call_.check();
      episode.back() = candidates.extensions()[i];
      visit({episode, tallies[i].count, tallies[i].sequences});
    }
  }
}

bool Search::is_wanted(std::span<const Code> episode) const {
  return episode.size() >= request_.selection.min_size && may_end_with(episode.back());
}

// Whatever grows from an episode to the required last event holds an occurrence of the episode and
// that event, once steps of any length are allowed.
Buffer<uint64_t> Search::ceilings(const PatternList& episodes) {
  Buffer<uint64_t> counts(episodes.size());
  for (size_t i = 0; i < episodes.size(); ++i) {
    call_.check();
    counts[i] = episodes[i].count;
  }
  // If the log lacks the last event, the search has no episodes.
  if (!last_event_ || episodes.empty()) return counts;

  const bool minimal = request_.counting.frequency == Frequency::kMinimal;
  if (!relaxed_counter_) {
    Counting relaxed = request_.counting;
    relaxed.limits.max_gap = kNoLimit;
    relaxed.limits.contiguous = false;
    relaxed_counter_.emplace(call_, processors_,
                             LogView(call_, counter_.view().log(), relaxed, direction_));
  }
  PatternList closed;
  Buffer<Code> events;
  for (size_t i = 0; i < episodes.size(); ++i) {
    call_.check();
    events.clear();
    events.append(episodes[i].codes);
    events.push_back(*last_event_);
    closed.add({events});
  }
  const Buffer<Tally> tallies = relaxed_counter_->count(closed);
  const size_t last_event_rows = counter_.view().timeline().rows_of(*last_event_).size();
  for (size_t i = 0; i < episodes.size(); ++i) {
    call_.check();
    // Several minimal windows may hold the same shorter one, but each ends at a row of its own.
    uint64_t ceiling = minimal && tallies[i].count > 0 ? last_event_rows : tallies[i].count;
    if (!may_extend(episodes[i].codes, *last_event_)) ceiling = 0;
    counts[i] = std::min(counts[i], ceiling);
  }
  return counts;
}

Pattern Search::oriented(const Pattern& pattern) {
  if (!is_mirrored()) return pattern;
  reversed_.resize(pattern.codes.size());
  std::ranges::reverse_copy(pattern.codes, reversed_.begin());
  return {reversed_, pattern.count, pattern.sequences};
}

void Search::check_limit(uint64_t rows) const {
  check_result_limit(call_, rows,
                     request_.repeats
                         ? "Set or lower max_span or max_size, pass repeats => false, raise "
                           "min_support or min_count"
                         : "Set or lower max_span or max_size, raise min_support or min_count");
}

void Search::show_level(size_t level, uint64_t episodes_found) const {
  call_.begin_phase(concat("counting level ", level, " after finding ", episodes_found,
                           episodes_found == 1 ? " episode" : " episodes"));
}

}  // namespace pgp::episodes
